package identity

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// RuntimeDir returns this user's folder for locks. It is as private as the user's profile, and does not depend on
// the environment.
func RuntimeDir() (string, error) {
	local, err := windows.KnownFolderPath(windows.FOLDERID_LocalAppData, windows.KF_FLAG_CREATE)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(local, "dshfs")
	return dir, os.MkdirAll(dir, 0o700)
}
