package trial

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// NATSVersion is the nats-server that is built when there is none. A test keeps it the same as go.mod's.
const NATSVersion = "2.15.3"

const (
	natsModule = "github.com/nats-io/nats-server/v2"
	getNATS    = "install nats-server " + NATSVersion + ", and put it on the PATH or give it as --nats-server FILE"

	versionPatience = 30 * time.Second
)

var versionLine = regexp.MustCompile(`(?m)^nats-server:? (?:version )?v?(\d+\.\d+\S*)`)

// findNATS returns the absolute path of a nats-server that will do: the one given, the one on the PATH, or one of its own.
func findNATS(ctx context.Context, out *screen.Screen, given string, environment []string) (path, version string, err error) {
	if given != "" {
		// A bare name is a file here, if there is one, and otherwise a program on the PATH.
		if _, err := os.Stat(given); err == nil && filepath.Base(given) == given {
			given = "." + string(filepath.Separator) + given
		}
		if path, err = exec.LookPath(given); err != nil {
			return "", "", problem.New(problem.Usage, "%.200q cannot be run: %w", given, rootCause(err)).In("--nats-server").Fix("name the nats-server program")
		}
	} else if path, err = exec.LookPath("nats-server"); err != nil {
		if path, err = ownNATS(ctx, out, environment); err != nil {
			return "", "", err
		}
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", "", err
	}
	version, err = checkVersion(ctx, path)
	return path, version, err
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func checkVersion(ctx context.Context, path string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, versionPatience)
	defer cancel()
	command := exec.CommandContext(bounded, path, "--version")
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	match := versionLine.FindStringSubmatch(string(output))
	if match == nil {
		if len(output) == 0 && err != nil {
			output = []byte(err.Error())
		}
		return "", problem.New(problem.Usage, "it is not nats-server: to --version it answers %.100q", lastOf(string(output))).In("%s", path).Fix(getNATS)
	}
	if natsjournal.TooOld(match[1]) {
		return "", problem.New(problem.Unavailable, "this is nats-server %.40s, and Ordo needs the atomic batches that came with %s",
			match[1], natsjournal.OldestServer).In("%s", path).Fix(getNATS)
	}
	return match[1], nil
}

// ownNATS returns the one in the user's cache folder, and first builds it if need be.
func ownNATS(ctx context.Context, out *screen.Screen, environment []string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", problem.New(problem.NotFound, "nats-server is not on the PATH, and there is no cache folder to build it in: %w", err).Fix(getNATS)
	}
	name := "nats-server"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	path := filepath.Join(cache, "ordo", "nats-server-"+NATSVersion, name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	goTool, err := exec.LookPath("go")
	if err != nil {
		return "", problem.New(problem.NotFound, "the trial runs nats-server, which is not on the PATH, and neither is Go to build it with").Fix(getNATS)
	}
	out.Remark("nats-server is not on the PATH, so Go will fetch and build ", NATSVersion, ", just this once, as ", path)
	began := time.Now()
	defer out.Progress(func() screen.Text {
		return screen.Plain.Of("building nats-server, which may take a minute or two: ", time.Since(began).Round(time.Second))
	})()
	if err := install(ctx, goTool, path, environment); err != nil {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", problem.New(problem.Unavailable, "nats-server could not be built: %w", err).In("go install %s@v%s", natsModule, NATSVersion).Fix(getNATS)
	}
	return path, nil
}

// install builds beside the path and then renames, so that no trial ever finds half a program.
func install(ctx context.Context, goTool, path string, environment []string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), "building-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	command := exec.CommandContext(ctx, goTool, "install", natsModule+"@v"+NATSVersion)
	command.Env = slices.Concat(environment, []string{"GOBIN=" + scratch, "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH, "CGO_ENABLED=0"})
	command.Dir, command.WaitDelay = scratch, time.Second
	if output, err := command.CombinedOutput(); err != nil && len(output) > 0 {
		return errors.New(lastOf(string(output)))
	} else if err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, filepath.Base(path)), path)
}
