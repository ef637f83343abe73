package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
)

// protocol changes whenever a message does. Messages are gob, which unlike
// JSON carries any file name.
const protocol = 3

// Daemon is what operations need from a mount.
type Daemon interface {
	// Settled runs do while no save of path is open. If path is empty, it only
	// lets the saves that have been closed end first.
	Settled(path string, do func())
	// Status fills in what only the mount knows.
	Status(*Status)
}

// Call is the context in which an operation runs.
type Call struct {
	Guard  *guard.Guard
	Writer *guard.Writer
	// Daemon is nil without a mount.
	Daemon Daemon

	announcement *guard.Announcement
}

func (c *Call) settled(path string, do func()) {
	if c.Daemon == nil {
		do()
	} else {
		c.Daemon.Settled(path, do)
	}
}

// Op is an operation on a guard. It runs in the daemon if there is one, and in this process if not.
type Op[In, Out any] struct {
	name string
	run  func(*Call, In) (Out, error)
}

type request struct {
	Protocol int
	Op       string
	Label    identity.Label
}

// box lets gob carry nil pointers and empty values.
type box[T any] struct{ Value T }

type reply struct {
	Failure string
	Error   *guard.Error
}

var handlers = map[string]func(*Call, *gob.Decoder) (any, error){}

// define registers an operation. about names the file whose open save must end first, if any.
func define[In, Out any](name string, about func(In) string, run func(*Call, In) (Out, error)) Op[In, Out] {
	op := Op[In, Out]{name, run}
	if about != nil {
		op.run = func(c *Call, in In) (out Out, err error) {
			c.settled(about(in), func() { out, err = run(c, in) })
			return out, err
		}
	}
	handlers[name] = func(c *Call, decoder *gob.Decoder) (any, error) {
		var in box[In]
		if err := decoder.Decode(&in); err != nil {
			return nil, err
		}
		out, err := op.run(c, in.Value)
		return box[Out]{out}, err
	}
	return op
}

// Do runs the operation.
func (op Op[In, Out]) Do(ws *Workspace, in In) (out Out, err error) {
	if !ws.Mounted() {
		call, err := ws.localCall()
		if err != nil {
			return out, err
		}
		return op.run(call, in)
	}
	c, err := ws.connect()
	if err != nil {
		return out, err
	}
	defer ws.release(c)
	return op.over(c, in)
}

func (op Op[In, Out]) over(c *connection, in In) (Out, error) {
	var result reply
	var out box[Out]
	err := errors.Join(c.encoder.Encode(request{protocol, op.name, c.label}), c.encoder.Encode(box[In]{in}), c.outgoing.Flush())
	// A daemon of another version hangs up early, but says why first.
	if decodeErr := c.decoder.Decode(&result); decodeErr != nil {
		err = decodeErr
	}
	switch {
	case result.Error != nil:
		return out.Value, result.Error
	case result.Failure != "":
		return out.Value, errors.New(result.Failure)
	case err == nil:
		err = c.decoder.Decode(&out)
	}
	if c.broken = err != nil; c.broken {
		return out.Value, fmt.Errorf("lost the daemon (%w): check `dshfs status`", err)
	}
	return out.Value, nil
}

type connection struct {
	net.Conn
	label identity.Label
	// outgoing makes one write of a request, so that the daemon is woken once.
	outgoing *bufio.Writer
	encoder  *gob.Encoder
	decoder  *gob.Decoder
	broken   bool
}

func (ws *Workspace) connect() (*connection, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if last := len(ws.idle) - 1; last >= 0 {
		c := ws.idle[last]
		ws.idle = ws.idle[:last]
		return c, nil
	}
	conn, err := net.Dial("unix", ws.Socket)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the daemon of %s: %s: unmount it and mount it again", ws.Root, err.Error())
	}
	outgoing := bufio.NewWriter(conn)
	return &connection{Conn: conn, label: ws.label, outgoing: outgoing, encoder: gob.NewEncoder(outgoing), decoder: gob.NewDecoder(conn)}, nil
}

func (ws *Workspace) release(c *connection) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if c.broken {
		c.Close()
	} else {
		ws.idle = append(ws.idle, c)
	}
}

// Serve answers one connection, from the process pid, until it ends.
func Serve(conn io.ReadWriter, pid int, g *guard.Guard, daemon Daemon) {
	outgoing := bufio.NewWriterSize(conn, 64<<10)
	defer outgoing.Flush()
	encoder, decoder := gob.NewEncoder(outgoing), gob.NewDecoder(conn)
	call := &Call{Guard: g, Daemon: daemon}
	defer call.conclude()
	for {
		var req request
		if decoder.Decode(&req) != nil {
			return
		}
		handle := handlers[req.Op]
		w, err := g.Caller(pid, true)
		if err == nil && req.Label.Actor != "" && req.Label.Actor != identity.Outside {
			_, err = identity.ParseActor(string(req.Label.Actor)) // it goes into the journal as it is
		}
		if req.Protocol != protocol || handle == nil {
			err = errors.New("the daemon is another version of dshfs: unmount the workspace and mount it again")
		}
		if err != nil {
			_ = encoder.Encode(reply{Failure: err.Error()})
			return
		}
		call.Writer = w.As(req.Label)
		out, err := handle(call, decoder)
		var result reply
		if typed, ok := errors.AsType[*guard.Error](err); ok {
			result.Error = typed
		} else if err != nil {
			result.Failure = err.Error()
		}
		if encoder.Encode(result) != nil || err == nil && encoder.Encode(out) != nil || outgoing.Flush() != nil {
			return
		}
	}
}

func (c *Call) conclude() (mark guard.Mark) {
	if c.announcement != nil {
		mark, c.announcement = c.Guard.Conclude(c.announcement), nil
	}
	return mark
}
