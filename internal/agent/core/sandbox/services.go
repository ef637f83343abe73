package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Services returns the sockets, and folders of them, of well-known programs that run what they are sent or sign with
// the user's keys.
func Services(env map[string]string) []string {
	tmux, _, _ := strings.Cut(env["TMUX"], ",")
	paths := []string{
		env["SSH_AUTH_SOCK"], tmux, fmt.Sprintf("%s/tmux-%d", cmp.Or(env["TMUX_TMPDIR"], "/tmp"), os.Getuid()),
		strings.TrimPrefix(env["DOCKER_HOST"], "unix://"), "/var/run/docker.sock",
		"/run/podman/podman.sock", "/run/containerd/containerd.sock",
		"/run/dbus/system_bus_socket", "/run/systemd/private", env["HOME"] + "/.docker/desktop/docker.sock",
	}
	runtime := cmp.Or(env["XDG_RUNTIME_DIR"], fmt.Sprint("/run/user/", os.Getuid()))
	for _, name := range []string{"docker.sock", "podman/podman.sock", "bus", "systemd/private", "gnupg", "keyring"} {
		paths = append(paths, filepath.Join(runtime, name))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}
