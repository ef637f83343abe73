package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// seatbeltProgram is named in full, so that nothing on the PATH can stand in for it.
const seatbeltProgram = "/usr/bin/sandbox-exec"

// seatbeltBase is the start of every profile. Of the rules that match, the last one decides.
// It closes the ways to have another program act: signals, sockets, open, osascript and launchctl.
const seatbeltBase = `(version 1)
(allow default)
(deny file-write*)
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd") (literal "/dev/ptmx") ` +
	`(regex #"^/dev/ttys[0-9]+$"))
(deny lsopen appleevent-send job-creation signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
`

// probeSeatbelt uses every kind of rule, so that one that this macOS rejects shows now.
func probeSeatbelt() error {
	policy := Policy{
		Mode: WorkspaceWrite, Roots: []string{"/private/var/empty"},
		Protected: "/private/var/empty/a/b", Hidden: []string{"/private/var/empty/c"},
	}
	return tryCommand(wrapSeatbelt(policy, []string{"/usr/bin/true"}))
}

func wrapSeatbelt(policy Policy, argv []string) []string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	var parameters []string
	// A path is passed as a parameter. It is never part of the profile's text, and so needs no quoting.
	rule := func(format string, paths ...string) {
		for _, path := range paths {
			name := fmt.Sprint("PATH_", len(parameters)/2)
			parameters = append(parameters, "-D", name+"="+path)
			fmt.Fprintf(&profile, format+"\n", `(param "`+name+`")`)
		}
	}
	// Seatbelt cannot put the stand-in in a masked file's place, so that file is hidden.
	hidden := given(append(slices.Clip(policy.Hidden), policy.mask.Path)...)
	closed := slices.Concat(given(policy.Protected), hidden, policy.readOnlyGitPaths())
	sockets := slices.Concat(policy.Writable(), policy.Sockets)
	rule("(allow file-write* (subpath %s))", policy.Writable()...)
	rule("(allow network-outbound (remote unix-socket (subpath %s)))", sockets...)
	rule("(deny file-write* (subpath %s))", closed...)
	rule("(deny file-read* (subpath %s))", hidden...)
	rule("(allow file-read* (subpath %s))", given(policy.Shown)...)
	// Rules go by name, so moving a folder would open what is closed below it.
	rule("(deny file-write-unlink (literal %s))", foldersAbove(closed, policy.Writable())...)
	return slices.Concat([]string{seatbeltProgram, "-p", profile.String()}, parameters, []string{"--"}, argv)
}

// foldersAbove returns the folders on the way to any of paths that are within roots.
func foldersAbove(paths, roots []string) (folders []string) {
	for _, below := range paths {
		for dir := path.Dir(below); dir != below && withinAny(roots, dir); below, dir = dir, path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
