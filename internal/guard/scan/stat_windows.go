package scan

import (
	"path/filepath"

	"github.com/dshfs/dshfs/identity"
)

// statEach describes the files of one folder.
func statEach(folder string, files []File, found func(name string, stat identity.Stat)) {
	for _, file := range files {
		if stat, err := identity.Lstat(filepath.Join(folder, file.Name)); err == nil {
			found(file.Name, stat)
		}
	}
}
