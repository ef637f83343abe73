package sandbox

import (
	"fmt"
	"os"
	"os/exec"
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
	wrapped := []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL"}
	for _, root := range policy.Writable() {
		wrapped = append(wrapped, "--bind-try", root, root)
	}
	if policy.Shielded != "" {
		wrapped = append(wrapped, "--ro-bind-try", policy.Shielded, policy.Shielded)
	}
	// Deepest first, so that no path is looked for under one that is already covered.
	for _, path := range slices.Backward(slices.Sorted(slices.Values(policy.hiddenNow()))) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			wrapped = append(wrapped, "--tmpfs", path, "--remount-ro", path)
		} else {
			wrapped = append(wrapped, "--ro-bind", os.DevNull, path)
		}
	}
	return slices.Concat(wrapped, []string{"--"}, argv)
}
