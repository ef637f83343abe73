//go:build !linux

package gitrepo

const routedHead = "HEAD"

// route is direct, because here no workspace is mounted over itself.
func (r *repo) route() (route, error) { return route{dir: r.gitDir, index: r.gitDir + "/index"}, nil }
