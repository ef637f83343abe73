package shell

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
)

// goFiles holds Go's settings as the toolchain and `go env -w` left them. It is nil if there is no Go.
var goFiles = sync.OnceValue(func() map[string]string {
	program, err := exec.LookPath("go")
	if err != nil {
		return nil
	}
	program, _ = filepath.EvalSymlinks(program) // it has just been found
	userDir, _ := os.UserConfigDir()
	settings := map[string]string{}
	toolchains := filepath.Join(program, "../../go.env")
	users := cmp.Or(os.Getenv("GOENV"), filepath.Join(userDir, "go/env"))
	for _, path := range []string{toolchains, users} {
		text, _ := config.ReadText(path) // either may be missing
		maps.Insert(settings, config.Dotenv(string(text)))
	}
	return settings
})

// lastResort ends a GOPROXY: Go tries nothing that comes after it.
var lastResort = regexp.MustCompile(`(^|[,|])(direct|off)([,|].*)?$`)

// goModules returns the variables and writable folders with which Go can fetch modules into a cache of its own.
func goModules(env []string, cache string) (variables, roots []string) {
	settings := maps.Clone(goFiles())
	if settings == nil {
		return nil, nil
	}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			settings[name] = value
		}
	}
	// Private modules are to be had only from the user's cache, since the keys that fetch them are hidden.
	if settings["GOPRIVATE"]+settings["GONOPROXY"] != "" {
		return nil, nil
	}
	gopath := filepath.SplitList(cmp.Or(settings["GOPATH"], filepath.Join(settings["HOME"], "go")))[0]
	variables = []string{"GOMODCACHE=" + cache}
	// The user's cache is added as a proxy, after the real ones, for when they cannot be reached.
	// If it came first, `go get -u` would find only the versions that it has.
	if proxies := settings["GOPROXY"]; proxies != "" {
		users := cmp.Or(settings["GOMODCACHE"], filepath.Join(gopath, "pkg/mod"))
		own := url.URL{Scheme: "file", Path: filepath.Join(users, "cache/download")}
		first := lastResort.ReplaceAllString(proxies, "")
		list := strings.TrimPrefix(first+"|"+own.String(), "|") + "," + strings.TrimLeft(proxies[len(first):], ",|")
		variables = append(variables, "GOPROXY="+strings.TrimSuffix(list, ","))
	}
	// No setting moves this folder. It holds only the signed head of the checksum database.
	if sums := filepath.Join(gopath, "pkg/sumdb"); filepath.IsAbs(sums) {
		if err := os.MkdirAll(sums, 0o777); err == nil {
			roots = []string{sums}
		}
	}
	return variables, roots
}
