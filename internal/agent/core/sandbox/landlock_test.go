//go:build linux

package sandbox

import (
	"os"
	"testing"
)

// Landlock rejects a rule that does not fit its path, and the helper would then run nothing.
func TestOddPathsDoNotStopCommands(t *testing.T) {
	if err := probeLandlock(); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	file := dir + "/file"
	must(t, os.WriteFile(file, nil, 0o644), os.Mkdir(dir+"/closed", 0))
	unreachable := []string{dir + "/closed/x", file + "/x", dir + "/missing"}
	for name, policy := range map[string]Policy{
		"a writable file":     {Mode: WorkspaceWrite, Roots: []string{file}},
		"unreachable roots":   {Mode: WorkspaceWrite, Roots: append([]string{file}, unreachable...)},
		"unreachable sockets": {Mode: WorkspaceWrite, Roots: []string{dir}, Sockets: unreachable},
	} {
		t.Run(name, func(t *testing.T) {
			must(t, tryCommand(wrapLandlock(policy, []string{"/bin/sh", "-c", `echo x > "$0"`, file})))
		})
	}
	if tryCommand(wrapLandlock(Policy{Mode: WorkspaceWrite, Roots: []string{file}}, []string{"/bin/mkdir", dir + "/beside"})) == nil {
		t.Error("a writable file has opened its folder")
	}
}
