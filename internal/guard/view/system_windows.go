package view

import (
	"iter"
	"os"
	"path/filepath"
)

var forwarded = []os.Signal{os.Interrupt}

// fromTerminal is always true: the console tells the command too.
func fromTerminal(os.Signal) bool { return true }

// isPrivate is always true: a folder inherits its permissions from the user's own cache or temporary folder.
func isPrivate(string) bool { return true }

// mtimes yields the index and the mtime of each file that exists.
func mtimes(top string, files []string) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		for i, file := range files {
			info, err := os.Lstat(filepath.Join(top, file))
			if err != nil {
				continue
			}
			if !yield(i, info.ModTime().UnixNano()) {
				return
			}
		}
	}
}
