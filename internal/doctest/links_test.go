//go:build unix && !race

package doctest

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

// target returns the file of the checkout and the anchor that a link leads to, or no file if it leads to the web.
func target(link passage) (file, anchor string, _ error) {
	address, err := url.Parse(link.text)
	switch {
	case err != nil || address.IsAbs():
		return "", "", err
	case address.Path == "":
		return link.path, address.Fragment, nil
	}
	return path.Join(path.Dir(link.path), address.Path), address.Fragment, nil
}

func checkLink(all []page, link passage) error {
	file, anchor, err := target(link)
	if file == "" {
		return err
	} else if !filepath.IsLocal(file) {
		return errors.New("it leaves the checkout")
	} else if _, err := os.Stat(filepath.Join(checkout, file)); err != nil {
		return fmt.Errorf("there is no %s", file)
	}
	if anchor != "" && !slices.ContainsFunc(all, func(p page) bool { return p.path == file && slices.Contains(p.anchors, anchor) }) {
		return fmt.Errorf("%s has no such heading", file)
	}
	return nil
}

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	for _, p := range all {
		for _, link := range p.links {
			if err := checkLink(all, link); err != nil {
				t.Errorf("%s: %s: %v", link.place(), link.text, err)
			}
		}
	}
}

func TestBrokenLinksAreNoticed(t *testing.T) {
	p := parsePage("README.md", []byte("# `ordo` runs, at_once\n# Twice\n# Twice\n\n"+
		"[a](#ordo-runs-at_once) [b](#twice-1) [c](go.mod) [d](https://example.com/#x)\n\n"+
		"| Broken |\n|---|\n| [e](#twice-2) ![f](docs/none.png) [g](go.mod#module) [h](..) |\n"))
	var broken []string
	for _, link := range p.links {
		if checkLink([]page{p}, link) != nil {
			broken = append(broken, link.place()+" "+link.text)
		}
	}
	if want := []string{"README.md:9 #twice-2", "README.md:9 docs/none.png", "README.md:9 go.mod#module", "README.md:9 .."}; !slices.Equal(broken, want) {
		t.Errorf("got %q, want %q", broken, want)
	}
}

func TestTheREADMELeadsToEveryPageOfTheManual(t *testing.T) {
	all, linked := pages(t), map[string]bool{}
	for _, link := range all[slices.IndexFunc(all, func(p page) bool { return p.path == "README.md" })].links {
		file, _, _ := target(link) // TestLinksResolve reports it
		linked[file] = true
	}
	for _, p := range all {
		if path.Dir(p.path) == "docs" && !linked[p.path] {
			t.Errorf("README.md has no link to %s", p.path)
		}
	}
}
