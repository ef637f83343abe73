package fusefs

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// transport is go-fuse's own loop, which reads on while a handler waits.
type transport struct {
	server *fuse.Server
	ended  chan struct{}
}

func (d *Daemon) connect(options *fuse.MountOptions) (err error) {
	options.Options = append(options.Options, "fstypename="+fsType, "volname="+strings.ReplaceAll(filepath.Base(d.options.Dir), ",", " "), "noappledouble")
	d.server, err = fuse.NewServer(d.filesystem, d.options.Mountpoint, options)
	d.transport = &transport{d.server, make(chan struct{})}
	return err
}

func (t *transport) start() {
	go func() {
		t.server.Serve()
		close(t.ended)
	}()
}

func (t *transport) standBy() {}

// awaitCloses cannot see go-fuse's queue, so it allows the time that a RELEASE usually takes.
func (t *transport) awaitCloses(patience time.Duration) { time.Sleep(patience / 20) }
