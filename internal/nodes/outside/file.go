package outside

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// fileNode is what FILE_READ and FILE_WRITE share.
type fileNode struct {
	policy        *Policy
	baseDir, path *expr.Template
	failureMode   failureMode
}

func (n *fileNode) declare(p *Policy, f *node.Fields) {
	n.policy = p
	f.Template(&n.baseDir, "baseDir", "The folder that no path may leave. It may not read the message.").Required()
	f.Template(&n.path, "path", "The file, inside baseDir. Without it, the payload's path field.")
	n.failureMode.declare(f, "Whether a failure fails the message or sends it to the port error.")
}

func (n *fileNode) plan(s *node.Setup, handle func(node.Call) error) node.Plan {
	switch baseDir := n.baseDir.String(); {
	case baseDir == "":
		s.Refuse("baseDir", "name a folder", "baseDir is empty")
	case n.baseDir.UsesMessage():
		s.Refuse("baseDir", "move the placeholder to path", "a message may not choose baseDir")
	case n.baseDir.IsConstant() && n.policy.FileRoot != "":
		if _, ok := within(n.policy.FileRoot, baseDir); !ok {
			s.Refuse("baseDir", "use a folder inside it", "baseDir is outside plugins.file-root")
		}
	}
	return n.failureMode.divert(node.Plan{Handle: handle, Blocks: true}, s.NodeID)
}

// withFile calls do with the base folder and the file's name in it, and returns the path as it was given.
func (n *fileNode) withFile(call node.Call, create bool, do func(base *os.Root, name string) error) (string, error) {
	baseDir, err := fill(n.baseDir, call.Scope(), inPath)
	if err != nil {
		return "", err
	}
	path, err := n.choosePath(call.Scope())
	if err != nil {
		return "", err
	}
	base, err := n.policy.openBase(baseDir, create)
	if err != nil {
		return "", err
	}
	defer base.Close()
	if !filepath.IsAbs(baseDir) {
		baseDir = filepath.Join(n.policy.FileRoot, baseDir)
	}
	name, inside := within(baseDir, path)
	if inside {
		err = do(base, name)
	}
	if !inside || escapes(err) {
		return "", node.IllegalArgument.Errorf("the path %s leaves baseDir; use a path, and links, that stay inside it", excerpt(call, path))
	}
	return path, err
}

func (n *fileNode) choosePath(scope *expr.Scope) (string, error) {
	if n.path != nil {
		if path, err := fill(n.path, scope, inName); path != "" || err != nil {
			return path, err
		}
	}
	payload, _ := scope.Payload() // one that is not JSON has no path either
	if path, _ := payload.Field("path"); path.Kind() == expr.KindString && path.Text() != "" {
		return path.Text(), nil
	}
	return "", node.IllegalArgument.Errorf(`there is no path; set the option path, or send a payload with the text field "path"`)
}

// openRegular refuses a pipe or a device, on which a worker could wait for ever.
func openRegular(base *os.Root, name string, flags int) (*os.File, error) {
	file, err := base.OpenFile(name, flags|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(node.IO.Errorf("%s is not a regular file", name), file.Close())
	}
	return file, nil
}

func readRegular(base *os.Root, name string, most int) ([]byte, error) {
	file, err := openRegular(base, name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > int64(most) {
		return nil, errTooLong
	}
	return readAtMost(file, most)
}

type readNode struct {
	fileNode
	maxBytes int
	into     destination
}

func fileRead(p *Policy) *node.Type {
	return node.Define("FILE_READ", node.Processor,
		"Reads a UTF-8 file, and emits its path and content.",
		func(n *readNode, f *node.Fields) {
			n.declare(p, f)
			f.Int(&n.maxBytes, "maxBytes", "A larger file fails.").Min(1).Max(mostMaxBytes).Default(defaultMaxBytes)
			n.into.declare(f)
		},
		func(n *readNode, s *node.Setup) node.Plan { return n.plan(s, n.handle) },
		node.Restricted(),
	)
}

func (n *readNode) handle(call node.Call) error {
	if err := n.into.check(call); err != nil {
		return err
	}
	var content []byte
	path, err := n.withFile(call, false, func(base *os.Root, name string) (err error) {
		switch content, err = readRegular(base, name, n.maxBytes); {
		case errors.Is(err, errTooLong):
			return node.IO.Errorf("%s has more than %d bytes; raise maxBytes", name, n.maxBytes)
		case err == nil && !utf8.Valid(content):
			return node.IO.Errorf("%s is not UTF-8 text; convert it first", name)
		}
		return err
	})
	if err != nil {
		return err
	}
	m, err := n.into.place(call, expr.Map(field("path", expr.String(call.Scope().Redact(path))), field("content", expr.String(string(content)))))
	if err == nil {
		call.Emit(node.DefaultPort, m)
	}
	return err
}

type writeNode struct {
	fileNode
	contentField string
	appends      bool
}

func fileWrite(p *Policy) *node.Type {
	return node.Define("FILE_WRITE", node.Processor,
		"Writes to a file, and passes the message on.",
		func(n *writeNode, f *node.Fields) {
			n.declare(p, f)
			f.String(&n.contentField, "contentField", "The payload's field to write. A payload that is no object is itself written.").Default("content")
			f.Bool(&n.appends, "append", "Add the content and a newline to the file, rather than replace it.").Default(false)
		},
		func(n *writeNode, s *node.Setup) node.Plan { return n.plan(s, n.handle) },
		node.Restricted(),
	)
}

func (n *writeNode) handle(call node.Call) error {
	content, err := n.content(call)
	if err != nil {
		return err
	}
	if _, err = n.withFile(call, true, func(base *os.Root, name string) error { return n.write(base, name, content) }); err == nil {
		call.Forward(node.DefaultPort)
	}
	return err
}

func (n *writeNode) content(call node.Call) (string, error) {
	input := call.Input()
	if payload := input.Payload(); !payload.IsJSON() && payload.Size() > 0 {
		return payload.String(), nil
	}
	v, err := call.Scope().Payload()
	if v.Kind() == expr.KindMap {
		v, _ = v.Field(n.contentField)
	}
	switch {
	case err != nil:
		return "", err
	case v.IsNull():
		return "", node.IllegalArgument.Errorf("there is nothing to write; send a payload with the field %q, or set contentField", n.contentField)
	case isJSONType(input.Envelope().FormatIndicator):
		return textOrJSON(v), nil
	}
	return v.Text(), nil
}

func (n *writeNode) write(base *os.Root, name, content string) error {
	old, err := base.Lstat(name)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		err = base.MkdirAll(filepath.Dir(name), 0o777)
	}
	switch {
	case err != nil:
	case n.appends: // in one write, so that lines from several nodes do not mix
		err = n.put(base, name, os.O_APPEND, content+"\n", nil)
	case isNew || old.Mode().IsRegular():
		err = n.replace(base, name, content, old)
	default: // through a link, which must stay one
		err = n.put(base, name, os.O_TRUNC, content, nil)
	}
	if err != nil || !n.policy.onServer || n.appends && !isNew {
		return err
	}
	return syncFolders(base, name)
}

// replace lets a reader see the old content or the new, and never a part.
func (n *writeNode) replace(base *os.Root, name, content string, old fs.FileInfo) error {
	draft := filepath.Join(filepath.Dir(name), ".ordo-"+rand.Text())
	err := n.put(base, draft, os.O_EXCL, content, old)
	if err == nil {
		err = base.Rename(draft, name)
	}
	if err != nil {
		_ = base.Remove(draft) // it may never have been made
	}
	return err
}

// put writes content, after giving the file the permissions of like, if that is not nil.
func (n *writeNode) put(base *os.Root, name string, flags int, content string, like fs.FileInfo) error {
	file, err := openRegular(base, name, os.O_WRONLY|os.O_CREATE|flags)
	if err != nil {
		return err
	}
	if like != nil {
		err = file.Chmod(like.Mode().Perm())
	}
	if err == nil {
		_, err = file.WriteString(content)
	}
	if err == nil && n.policy.onServer {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// syncFolders makes a file's name, and those of the folders above it, last. Windows cannot sync a folder.
func syncFolders(base *os.Root, name string) error {
	for name != "." && runtime.GOOS != "windows" {
		name = filepath.Dir(name)
		folder, err := base.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}
