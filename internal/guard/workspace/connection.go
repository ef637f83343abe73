package workspace

import (
	"bufio"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"

	"github.com/dshfs/dshfs/identity"
)

// ProofPrefix starts the name of a file that a caller tries to create in the mount's root. The daemon
// creates nothing, but the request reaches it only if the caller's sandbox allows such a write. That
// keeps the daemon from doing for a caller what a read-only bind or Landlock forbids it.
const ProofPrefix = ".dshfs-proof-"

// readOnly names the operations that change neither the checkout, its history, nor what others may write.
// All the rest need a proof, so a new operation is closed to read-only sandboxes until it is listed.
// Those named after remedies only make a plan, which the caller carries out by writes of its own.
var readOnly = map[string]bool{
	"blame": true, "caller": true, "changed-by": true, "changes": true, "conflicts": true, "content": true,
	"diffs": true, "earlier": true, "enroll": true, "events": true, "inspect": true, "kept-part": true, "log": true,
	"losses": true, "lost": true, "outdated": true, "pid": true, "revision": true, "read": true, "recent": true,
	"remedies": true, "revert": true, "running": true, "seen": true, "settle": true, "shares": true, "show": true,
	"stat": true, "status": true, "survey": true, "take-back": true, "titles": true, "unsaved": true, "untold": true,
	"wanted": true, "whose": true, "why": true, "would-forget": true,
}

var errNoProof = errors.New("the daemon changes nothing for a program that has not shown " +
	"that it may write to the checkout")

// connection carries operations to the daemon, one at a time.
type connection struct {
	io.Closer
	place Place
	label identity.Label
	// outgoing makes one write of a request, so that the daemon is woken once.
	outgoing       *bufio.Writer
	encoder        *gob.Encoder
	decoder        *gob.Decoder
	proved, broken bool
}

func (ws *Workspace) connect() (*connection, error) {
	if c := ws.takeIdle(); c != nil {
		return c, nil
	}
	stream, err := ws.dial()
	if err != nil {
		return nil, err
	}
	outgoing := bufio.NewWriter(stream)
	return &connection{
		Closer: stream, place: ws.Place, label: ws.label,
		outgoing: outgoing, encoder: gob.NewEncoder(outgoing), decoder: gob.NewDecoder(stream),
	}, nil
}

// dial prefers the socket, on which a long wait needs no polling.
func (p Place) dial() (io.ReadWriteCloser, error) {
	if runtime, err := identity.RuntimeDir(); err == nil && filepath.Dir(p.Socket) == runtime {
		if conn, err := net.Dial("unix", p.Socket); err == nil {
			return conn, nil
		}
	}
	stream, err := openTunnel(p.Root)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the daemon of %s, by its socket or through the mount (%s): "+
			"run `dshfs status` outside any sandbox", identity.Quote(p.Root), err.Error())
	}
	return stream, nil
}

func (ws *Workspace) takeIdle() (c *connection) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if last := len(ws.idle) - 1; last >= 0 {
		c = ws.idle[last]
		ws.idle = ws.idle[:last]
	}
	return c
}

func (ws *Workspace) release(c *connection) {
	if c.broken {
		c.Close()
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.idle = append(ws.idle, c)
}

// proofFor offers a proof if the operation needs one, and the connection has given none yet.
func (c *connection) proofFor(op string) (string, error) {
	if c.proved || readOnly[op] {
		return "", nil
	}
	// If the mount has gone, the folder underneath would really get the file.
	if attribute(c.place.Root, SocketAttribute) != c.place.Socket {
		return "", fmt.Errorf("lost the daemon of %s: check `dshfs status`", identity.Quote(c.place.Root))
	}
	proof := ProofPrefix + rand.Text()
	if err := offerProof(filepath.Join(c.place.Root, proof)); err != nil {
		return "", err
	}
	c.proved = true
	return proof, nil
}
