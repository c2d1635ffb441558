package system

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const prepareTimeout = 10 * time.Minute

// Program is a server's executable. Several systems may share one.
type Program struct {
	// Name is also the name of the flag that sets Path.
	Name string
	// Default tells the user what an empty Path means.
	Default string
	// Path and Version are known after Prepare.
	Path, Version string

	locate     func(ctx context.Context, buildDir string) (string, error)
	versionArg string
}

// Prepare finds the program, or builds it into buildDir, and asks its version.
func (p *Program) Prepare(ctx context.Context, buildDir string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	if p.Path == "" {
		if p.Path, err = p.locate(ctx, buildDir); err != nil {
			return err
		}
	}
	version, err := output(exec.CommandContext(ctx, p.Path, p.versionArg))
	if err != nil {
		return fmt.Errorf("cannot run %s: %w; give a working one with -%s", p.Name, err, p.Name)
	}
	p.Version = strings.Join(strings.Fields(version), " ")
	return nil
}

// goBuild builds a main package with the go.mod that governs moduleDir.
func goBuild(ctx context.Context, moduleDir, pkg, buildDir, name string) (string, error) {
	path := filepath.Join(buildDir, name)
	if _, err := output(exec.CommandContext(ctx, "go", "build", "-C", moduleDir, "-o", path, pkg)); err != nil {
		return "", fmt.Errorf("building %s: %w\nRun the benchmark as `go run -C bench .` in a checkout, or name a binary with -%[1]s", name, err)
	}
	return path, nil
}

func output(command *exec.Cmd) (string, error) {
	var complaints strings.Builder
	command.Stderr = &complaints
	command.WaitDelay = time.Second
	text, err := command.Output()
	if err != nil && complaints.Len() > 0 {
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(complaints.String()))
	}
	return strings.TrimSpace(string(text)), err
}
