package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func probeBwrap() error { return tryCommand(wrapBwrap(Policy{}, []string{"true"})) }

func tryCommand(argv []string) error {
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

func wrapBwrap(policy Policy, argv []string) []string {
	// Without --cap-drop, root could mount the tree writable again.
	wrapped := []string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
		"--unshare-pid", "--die-with-parent", "--cap-drop", "ALL",
	}
	for _, root := range policy.Writable() {
		wrapped = append(wrapped, "--bind-try", root, root)
	}
	for _, path := range append(policy.readOnlyGitPaths(), given(policy.Protected)...) {
		wrapped = append(wrapped, "--ro-bind-try", path, path)
	}
	if mask := policy.mask; mask.Path != "" {
		wrapped = append(wrapped, "--ro-bind", mask.StandIn, mask.Path)
	}
	covered := policy.hiddenNow()
	for _, socket := range policy.Services {
		real, err := filepath.EvalSymlinks(socket)
		if err != nil {
			continue
		}
		holdsAllowed := slices.ContainsFunc(policy.Sockets, func(allowed string) bool { return Within(real, allowed) })
		if !withinAny(policy.Sockets, real) && !holdsAllowed {
			covered = append(covered, real)
		}
	}
	// Deepest first, so that no path is looked for under one that is already covered.
	for _, path := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(covered)))) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			wrapped = append(wrapped, "--tmpfs", path)
			if Within(path, policy.Shown) {
				wrapped = append(wrapped, "--ro-bind-try", policy.Shown, policy.Shown)
			}
			wrapped = append(wrapped, "--remount-ro", path)
		} else {
			wrapped = append(wrapped, "--ro-bind", os.DevNull, path)
		}
	}
	return slices.Concat(wrapped, []string{"--"}, argv)
}
