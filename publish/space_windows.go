package publish

import (
	"os"

	"golang.org/x/sys/windows"
)

// Space returns the free and the total bytes of r's disk. Both are 0 if it does not say.
func (r *Root) Space() (free, total int64) {
	var available, all uint64
	name, err := windows.UTF16PtrFromString(r.Path("."))
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &all, nil)
	}
	if err != nil {
		return 0, 0
	}
	return int64(available), int64(all)
}

// Allocated returns the size of rel: few files are sparse on Windows.
func (r *Root) Allocated(rel string) int64 {
	stat, _ := r.Stat(rel) // a missing file takes none
	return stat.Size
}

// IsHole is always false.
func IsHole(*os.File, int64, int64) bool { return false }
