package outside_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
	"github.com/ordo-bus/ordo/message"
)

var open = outside.Policy{}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestFilesAreWrittenAndReadBack(t *testing.T) {
	t.Chdir(t.TempDir())
	try(t, open, "FILE_WRITE", "baseDir: out", `{"path":"a/b.txt","content":"a long first"}`, `{"path":"a/b.txt","content":"é"}`).
		want("content", `default "a long first"`, `default "é"`)
	try(t, open, "FILE_READ", "baseDir: out", `{"path":"a/b.txt"}`).want("", `default {"path":"a/b.txt","content":"é"}`)
	try(t, open, "FILE_READ", "{baseDir: out, path: 'a/${payload.n}.txt', into: file}", `{"n":"b"}`).want("n file.content", `default "b" "é"`)
	try(t, open, "FILE_READ", "{baseDir: out, path: a/b.txt, maxBytes: 1}", `{}`).wantFailure(node.IO, "raise maxBytes")
	try(t, open, "FILE_READ", "{baseDir: out, path: a}", `{}`).wantFailure(node.IO, "not a regular file")
	try(t, open, "FILE_READ", "baseDir: out", `{}`).wantFailure(node.IllegalArgument, "there is no path")
	try(t, open, "FILE_WRITE", "{baseDir: out, path: x}", `{"content":null}`).wantFailure(node.IllegalArgument, "nothing to write")

	// A server's writes are synced, which takes another way through the code.
	r := start(t, outside.Enable(base(), reach.TypeNames, open), workflow(t, "FILE_WRITE", "{baseDir: out, path: c/log, append: true, contentField: v}"))
	r.Send(`{"v":{"a":[1,2]}}`, `5`)
	must(t, r.Offer(enginetest.Message(`{"v":{"a":1.10}}`).WithEnvelope(message.Envelope{FormatIndicator: "application/json"})),
		r.Offer(message.New(message.Topic{}, message.Bytes([]byte{0xff}))), r.end().err)
	wantEqual(t, contentOf(t, "out/c/log"), "{a=[1, 2]}\n5\n{\"a\":1.10}\n\xff\n")
	try(t, open, "FILE_READ", "{baseDir: out, path: c/log}", `{}`).wantFailure(node.IO, "not UTF-8")
}

func TestNoPathLeavesItsFolder(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	must(t, os.MkdirAll("root/base", 0o777), os.WriteFile("private", []byte("kept"), 0o666))
	if err := os.Symlink("../../private", "root/base/link"); err != nil {
		t.Skipf("links cannot be made here: %v", err)
	}
	must(t, os.Symlink("../..", "root/base/up"), os.Symlink("../../new", "root/base/dangling"))
	rooted := outside.Policy{Limits: reach.Limits{FileRoot: filepath.Join(top, "root")}}
	for _, typeName := range []string{"FILE_READ", "FILE_WRITE"} {
		for _, path := range []string{"../../private", filepath.Join(top, "private"), "link", "up/private", "up/a/b", "dangling"} {
			try(t, open, typeName, "baseDir: root/base", fmt.Sprintf(`{"path":%q,"content":"x"}`, path)).wantFailure(node.IllegalArgument, "leaves baseDir")
		}
		try(t, open, typeName, "{baseDir: root, path: '${payload}/x'}", `"a/../base"`).wantFailure(node.IllegalArgument, "cannot go there")
		try(t, rooted, typeName, "{baseDir: base/up, path: private}", `"x"`).wantFailure(node.IllegalArgument, "outside plugins.file-root")
		wantRefused(t, base().With(outside.Types(rooted)...), typeName, fmt.Sprintf("baseDir: %q", top), "outside plugins.file-root")
	}
	for _, path := range []string{"../new", "base/dangling", "base/up/new"} {
		try(t, rooted, "SQL_QUERY", "sql: CREATE TABLE t (a)\nurl: jdbc:sqlite:"+path, `{}`).wantFailure(node.IllegalArgument, "outside plugins.file-root")
	}
	for _, sql := range []string{"ATTACH ? AS other", "VACUUM INTO ?"} {
		try(t, rooted, "SQL_QUERY", "url: jdbc:sqlite:db\nparams: [to]\nsql: "+sql, `{"to":"new"}`).wantFailure(node.SQL, "too many attached")
	}
	entries, err := os.ReadDir(top)
	must(t, err)
	wantEqual(t, fmt.Sprint(len(entries), contentOf(t, "private")), "2kept")

	must(t, try(t, rooted, "FILE_WRITE", "baseDir: base", fmt.Sprintf(`{"path":%q,"content":"x"}`, filepath.Join(top, "root/base/in"))).err)
	wantEqual(t, contentOf(t, "root/base/in"), "x")
}

func TestUnderContinueTheInputGoesToTheErrorPort(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range [][3]string{
		{"FILE_READ", "baseDir: .\npath: ${decrypted:key}", "IOException"},
		{"FILE_WRITE", "baseDir: .", "IllegalArgumentException"},
		{"SQL_QUERY", "url: jdbc:sqlite:db\nsql: SELECT * FROM missing", "SQLException"},
	} {
		r := try(t, open, c[0], "failureMode: CONTINUE\n"+c[1], `{"id":1}`)
		r.want("", `error {"id":1}`)
		if e := r.messages[0].Envelope(); e.OrigDest != "it" || e.FailureReason != c[2] || e.ExceptionDetail == "" || !e.Metadata.IsZero() {
			t.Errorf("%s gave the envelope %+v", c[0], e)
		}
	}
}
