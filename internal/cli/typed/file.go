package typed

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/problem"
)

// maxFileBytes is more than the server takes, since a descriptor set's comments are left out.
const maxFileBytes = 32 << 20

// File is an SBE schema with its includes, or a Protobuf descriptor set.
type File struct {
	*codec.Schema
	Encoding client.Encoding

	path string
	sbe  *sbe.Schema
}

// Load reads a schema's file, and tells its encoding by its name or its content.
func Load(ctx context.Context, path string) (*File, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if extension == ".proto" {
		return nil, problem.New(problem.InvalidFile, "this is Protobuf source, and Ordo reads descriptor sets").In("%s", path).
			Fix("make one with `protoc --include_imports --descriptor_set_out=FILE.binpb FILE.proto`")
	}
	if path == "-" {
		return nil, problem.New(problem.Usage, "a schema is not read from standard input").Fix("give its file")
	}
	definition, err := ReadAll(ctx, path, nil, maxFileBytes)
	if err != nil {
		return nil, problem.From(err, problem.InvalidFile).Fix("check the path")
	}
	f := &File{Encoding: client.EncodingProtobuf, path: path}
	if extension == ".xml" || bytes.Contains(definition, []byte("messageSchema")) && bytes.HasPrefix(bytes.TrimLeft(definition, "\ufeff \t\r\n"), []byte("<")) {
		if f.sbe, err = sbe.Load(path); err != nil {
			return nil, err
		}
		f.Encoding, definition = client.EncodingSBE, []byte(f.sbe.Text)
	}
	if f.Schema, err = codec.Parse(string(f.Encoding), definition); err != nil {
		return nil, problem.From(err, problem.InvalidFile).In("%s", path)
	}
	return f, nil
}

// ReadAll returns a file's content, or for "-" that of stdin.
func ReadAll(ctx context.Context, path string, stdin io.Reader, limit int) ([]byte, error) {
	file, err := input.Open(path, stdin)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.ReadAll(ctx, limit)
	if err == nil && len(data) > limit {
		err = problem.New(problem.InvalidFile, "it is over %d MiB", limit>>20).In("%s", file.Name).Fix("check that it is the right file")
	}
	return data, err
}

// Choose returns the message with a name, or if that is empty the file's only one.
func (f *File) Choose(name string) (*codec.Type, error) {
	if name == "" && len(f.Types) == 1 {
		return f.Types[0], nil
	} else if name == "" {
		return nil, problem.New(problem.Usage, "it has %d messages", len(f.Types)).In("%s", f.path).Fix("choose one with --message")
	}
	t, err := f.Type(name)
	if err != nil {
		return nil, problem.From(err, problem.InvalidFile).In("%s", f.path)
	}
	return t, nil
}

// TypeOf is Choose, but an SBE payload names its own message.
func (f *File) TypeOf(payload []byte, name string) (*codec.Type, error) {
	if f.sbe != nil && name == "" {
		m, err := f.sbe.MessageOf(payload)
		if err != nil {
			return nil, err
		}
		name = m.Name
	}
	return f.Choose(name)
}
