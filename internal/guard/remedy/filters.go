package remedy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
)

// Checkouts returns the committed content of those of the files that git filters, such as LFS's, as git would check it out.
func (m Service) Checkouts(files ...string) report.Checkouts {
	if !m.hasAttributes(files) {
		return nil // which spares most commands a process
	}
	git, checkouts := &Git{Dir: m.Root, Env: []string{AcrossMounts}}, report.Checkouts{}
	listing, _ := git.Run(strings.Join(files, "\x00"), "check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding")
	// Each is a path, an attribute and its value.
	for fields := range slices.Chunk(strings.Split(listing, "\x00"), 3) {
		if len(fields) < 3 || fields[2] == "unspecified" || fields[2] == "unset" {
			continue
		}
		if content, err := git.Run("", "cat-file", "--filters", "HEAD:./"+fields[0]); err == nil {
			checkouts[fields[0]] = content
		}
	}
	return checkouts
}

// hasAttributes reports whether any attributes file of the workspace may apply to the files.
func (m Service) hasAttributes(files []string) bool {
	candidates := map[string]bool{".git/info/attributes": true}
	for _, file := range files {
		for dir := path.Clean(file); dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			candidates[path.Join(dir, ".gitattributes")] = true
		}
	}
	for name := range candidates {
		text, _ := os.ReadFile(filepath.Join(m.Root, name))
		if slices.ContainsFunc([]string{"filter", "ident", "encoding"}, func(word string) bool { return strings.Contains(string(text), word) }) {
			return true
		}
	}
	return false
}
