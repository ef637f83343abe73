package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/hook"
)

// protocol changes whenever a message does. Messages are gob, which unlike
// JSON carries any file name.
const protocol = 4

// The wording matters: a model may read this, and must not take it as an order to unmount the workspace for everyone.
var errOtherVersion = errors.New("the daemon is another version of dshfs: " +
	"whoever mounted the workspace has to mount it anew")

// Daemon is what operations need from a mount.
type Daemon interface {
	// Settled runs do while no save of path is open. If path is empty, it only waits for the saves whose files have
	// been closed.
	Settled(path string, do func())
	// Status fills in what only the mount knows.
	Status(*Status)
	// Redeem reports whether some process has offered this proof, and forgets it. See ProofPrefix.
	Redeem(proof string) bool
}

// Call is the context in which an operation runs.
type Call struct {
	Guard  *guard.Guard
	Writer *guard.Writer
	// Daemon is nil without a mount.
	Daemon Daemon

	announcement *guard.Announcement
	// mayWrite is set once the caller has proved that it could write to the checkout itself.
	mayWrite bool
}

// settled runs do once the history is up to date for path. See Daemon.Settled.
func (c *Call) settled(path string, do func()) {
	if c.Daemon == nil {
		_ = hook.CatchUp(c.Guard) // a sandbox may forbid it, and the answer is then as of the last hook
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
	Proof    string
}

// box lets gob carry nil pointers and empty values.
type box[T any] struct{ Value T }

type reply struct {
	Failure string
	Error   *guard.Error
}

var handlers = map[string]func(*Call, *gob.Decoder) (any, error){}

// define registers an operation under its name in the protocol. If about is set, the operation runs while the file that
// it names has no open save.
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
		if !c.mayWrite && !readOnly[name] {
			return nil, errNoProof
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
	return whileResponding(ws.Place, func() (out Out, err error) {
		c, err := ws.connect()
		if err != nil {
			return out, err
		}
		defer ws.release(c)
		return op.send(c, in)
	})
}

// send runs the operation in the daemon, on this connection.
func (op Op[In, Out]) send(c *connection, in In) (Out, error) {
	var result reply
	var out box[Out]
	proof, err := c.proofFor(op.name)
	if err != nil {
		return out.Value, err
	}
	err = errors.Join(
		c.encoder.Encode(request{protocol, op.name, c.label, proof}),
		c.encoder.Encode(box[In]{in}),
		c.outgoing.Flush(),
	)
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
	c.broken = err != nil
	if c.broken {
		return out.Value, fmt.Errorf("lost the daemon (%w): check `dshfs status`", err)
	}
	return out.Value, nil
}

// Serve answers one connection, from the process pid, until it ends.
func Serve(conn io.ReadWriter, pid int, g *guard.Guard, daemon Daemon) {
	outgoing := bufio.NewWriterSize(conn, 64<<10)
	defer outgoing.Flush()
	encoder, decoder := gob.NewEncoder(outgoing), gob.NewDecoder(conn)
	call := &Call{Guard: g, Daemon: daemon, mayWrite: daemon == nil}
	defer call.conclude()
	for {
		var req request
		if err := decoder.Decode(&req); err != nil {
			return
		}
		handle := handlers[req.Op]
		w, err := g.Caller(pid, true)
		if err == nil && req.Label.Actor != "" && req.Label.Actor != identity.Outside {
			err = checkActor(req.Label.Actor)
		}
		if req.Protocol != protocol || handle == nil {
			err = errOtherVersion
		}
		if err != nil {
			_ = encoder.Encode(reply{Failure: err.Error()})
			return
		}
		call.Writer = w.As(req.Label)
		if !call.mayWrite && req.Proof != "" {
			call.mayWrite = daemon.Redeem(req.Proof)
		}
		out, err := handle(call, decoder)
		if err := sendReply(encoder, out, err); err != nil {
			return
		}
		if err := outgoing.Flush(); err != nil {
			return
		}
	}
}

// sendReply sends an operation's failure, or else an empty reply and its result.
func sendReply(encoder *gob.Encoder, out any, failure error) error {
	if typed, ok := errors.AsType[*guard.Error](failure); ok {
		return encoder.Encode(reply{Error: typed})
	}
	if failure != nil {
		return encoder.Encode(reply{Failure: failure.Error()})
	}
	if err := encoder.Encode(reply{}); err != nil {
		return err
	}
	return encoder.Encode(out)
}

// checkActor checks a name that goes into the journal as it is. It may be a subagent's, such as claude/1.
func checkActor(actor identity.Actor) error {
	for _, part := range strings.SplitN(string(actor), "/", 2) {
		if _, err := identity.ParseActor(part); err != nil {
			return err
		}
	}
	return nil
}

// conclude ends the write that the caller has announced, if any, and returns the state that it has left.
func (c *Call) conclude() (mark guard.Mark) {
	if c.announcement != nil {
		mark = c.Guard.EndAnnouncement(c.announcement)
		c.announcement = nil
	}
	return mark
}
