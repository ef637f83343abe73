package remedy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
)

// Filtered returns which of the paths git converts, other than in line endings, as it stores or checks them out.
func (g *Git) Filtered(paths []string) (map[string]bool, error) {
	listing, err := g.Run(strings.Join(paths, "\x00"),
		"check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding")
	filtered := map[string]bool{}
	// Each answer is a path, an attribute and its value.
	for fields := range slices.Chunk(strings.Split(listing, "\x00"), 3) {
		if len(fields) == 3 && fields[2] != "unspecified" && fields[2] != "unset" {
			filtered[fields[0]] = true
		}
	}
	return filtered, err
}

// Checkouts returns, for those of the files that have a filter such as LFS, what git would check out from HEAD.
func (s Service) Checkouts(files ...string) report.Checkouts {
	if !s.hasAttributes(files) {
		return nil // which spares most commands a process
	}
	git := &Git{Dir: s.Root, Env: []string{AcrossMounts}}
	filtered, _ := git.Filtered(files) // outside a repository, no file is filtered
	checkouts := report.Checkouts{}
	for file := range filtered {
		if content, err := git.Run("", "cat-file", "--filters", "HEAD:./"+file); err == nil {
			checkouts[file] = content
		}
	}
	return checkouts
}

// hasAttributes reports whether an attributes file that applies to any of the files mentions a filter.
func (s Service) hasAttributes(files []string) bool {
	candidates := map[string]bool{".git/info/attributes": true}
	for _, file := range files {
		for dir := path.Clean(file); dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			candidates[path.Join(dir, ".gitattributes")] = true
		}
	}
	for name := range candidates {
		text, _ := os.ReadFile(filepath.Join(s.Root, name))
		isMentioned := func(word string) bool { return strings.Contains(string(text), word) }
		if slices.ContainsFunc([]string{"filter", "ident", "encoding"}, isMentioned) {
			return true
		}
	}
	return false
}
