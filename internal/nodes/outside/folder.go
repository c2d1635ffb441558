package outside

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ordo-bus/ordo/internal/node"
)

// within returns path relative to folder, and whether its spelling stays there.
// A relative path starts at folder.
func within(folder, path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return filepath.Clean(path), filepath.IsLocal(path)
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", false
	}
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

func errLeavesRoot(path string) error {
	return node.IllegalArgument.Errorf("%s is outside plugins.file-root; use a path inside it", path)
}

// escapes reports whether an os.Root refused to follow a link. It exports no error for that.
func escapes(err error) bool {
	return err != nil && strings.Contains(err.Error(), "path escapes from parent")
}

// openBase opens a node's baseDir, which must lie inside the operator's root.
func (p *Policy) openBase(baseDir string, create bool) (*os.Root, error) {
	if p.FileRoot == "" {
		return openOrMake(os.OpenRoot, os.MkdirAll, baseDir, create)
	}
	relative, ok := within(p.FileRoot, baseDir)
	if !ok {
		return nil, errLeavesRoot(baseDir)
	}
	root, err := os.OpenRoot(p.FileRoot)
	if err != nil {
		return nil, node.IO.Errorf("plugins.file-root cannot be opened: %w", err)
	}
	defer root.Close()
	base, err := openOrMake(root.OpenRoot, root.MkdirAll, relative, create)
	if escapes(err) {
		return nil, errLeavesRoot(baseDir)
	}
	return base, err
}

func openOrMake(open func(string) (*os.Root, error), makeAll func(string, fs.FileMode) error, path string, create bool) (*os.Root, error) {
	root, err := open(path)
	if !create || !errors.Is(err, fs.ErrNotExist) {
		return root, err
	}
	if err := makeAll(path, 0o777); err != nil {
		return nil, err
	}
	return open(path)
}

// confine returns the full path of a file that a library will open by name,
// having checked that it lies inside the operator's root. The file need not exist.
func (p *Policy) confine(path string) (string, error) {
	if p.FileRoot == "" {
		return filepath.Abs(path)
	}
	relative, ok := within(p.FileRoot, path)
	if !ok {
		return "", errLeavesRoot(path)
	}
	root, err := p.openBase(".", false)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err := root.Stat(relative); escapes(err) {
		return "", errLeavesRoot(path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return filepath.Abs(filepath.Join(p.FileRoot, relative))
}
