// Package inspect reads a finished or running session back, for `dsh sessions` and `dsh cost`: see [Requests],
// [Transcript] and [Costs].
package inspect

import (
	"fmt"

	"github.com/dshfs/dshfs/agent/model"
	"github.com/dshfs/dshfs/internal/agent/core/chat"
	"github.com/dshfs/dshfs/sessionlog"
)

// Request is a model request, rebuilt from the events before it.
type Request struct {
	sessionlog.Position
	Body model.Body
	// Proven means that the log holds the hash of what was sent, and Body has that hash.
	Proven bool
}

// Requests rebuilds each request of a session, in order. It fails at the first
// that no server would accept, or that is not what the log says was sent.
func Requests(snap *sessionlog.Snapshot, visit func(Request) error) error {
	var (
		state     sessionlog.State
		encoder   = &chat.Encoder{}
		requested bool // the current step has a request
	)
	for _, e := range snap.Events {
		var receipt model.Receipt
		switch e.Type {
		case sessionlog.StepStart:
			requested = false
		case model.ReceiptEvent:
			var err error
			if receipt, err = sessionlog.Decode[model.Receipt](e); err != nil {
				return err
			}
		}
		// DeepSeek Harness writes no receipts; its reply shows that there was a request.
		replied := !requested && (e.Type == sessionlog.AssistantChunk || e.Type == sessionlog.AssistantMessage)
		if e.Type == model.ReceiptEvent || replied {
			requested = true
			if receipt.Dialect != encoder.Dialect || receipt.ReplayFrom != encoder.ReplayFrom {
				encoder = &chat.Encoder{
					Dialect: receipt.Dialect, ReplayFrom: receipt.ReplayFrom,
					Attachments: sessionlog.AttachmentsOf(snap.Path),
				}
			}
			body, err := encoder.Encode(receipt.Aside.Request(state.View))
			if err != nil {
				return fmt.Errorf("the request at event %d: %w", e.Seq, err)
			}
			// Another version of the encoding may differ, though for most requests it does not.
			proven := receipt.SHA256 == body.Receipt.SHA256
			if !proven && receipt.Version == body.Receipt.Version {
				return fmt.Errorf("the request at event %d is not the one that was sent: the log was changed", e.Seq)
			}
			if err := visit(Request{state.Position, body, proven}); err != nil {
				return err
			}
		}
		if err := state.Apply(e); err != nil {
			return err
		}
	}
	return nil
}
