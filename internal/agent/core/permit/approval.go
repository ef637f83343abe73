package permit

import (
	"context"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// Approval says whether the user may be asked.
type Approval string

// Under Never, whatever would need asking is rejected.
const (
	AskUser Approval = "ask"
	Never   Approval = "never"
)

// AllowedOnce is the logged outcome of an approval that was given, with or without a Grant.
const AllowedOnce = "allowed-once"

// Request is a question for the user.
type Request struct {
	Call   *tool.Call
	Reason string
	// Offers are the ways to approve more than this one call, narrowest first. There may be none.
	Offers []*Grant
}

// Decision is the user's answer. The zero Decision is a no.
type Decision struct {
	Allow bool
	// Grant, with Allow, is one of the request's Offers.
	Grant *Grant
	// Reason, without Allow, is what the user wants the model to know.
	Reason string
}

// Approver asks the user. A front end supplies it.
type Approver func(context.Context, Request) (Decision, error)

// approve asks the user, unless an earlier answer covers the call.
func (g *Gate) approve(ctx context.Context, call *tool.Call, reason string) error {
	g.asking.Lock()
	defer g.asking.Unlock()
	// The grants are checked under the lock, so that one answer also settles the calls that wait behind it.
	covered := g.applyGrant(call)
	if covered {
		return nil
	}
	id := sessionlog.NewID()
	asked := map[string]string{"id": id, "toolName": call.Tool.Name, "callId": call.ID, "reason": reason}
	if err := g.Log.Add(sessionlog.ApprovalAsked, asked); err != nil {
		return err
	}
	grant, outcome, refusal := g.ask(ctx, Request{call, reason, g.offers(call)})
	decided := map[string]string{"id": id, "outcome": outcome}
	if grant != nil {
		decided["grant"] = grant.Label
		g.grants.Add(grant)
	}
	if err := g.Log.Add(sessionlog.ApprovalDecided, decided); err != nil {
		return err
	}
	if refusal != "" {
		code := "APPROVAL_" + strings.ToUpper(outcome)
		return sessionlog.Fail(code, "not run: it needs approval (%s), and %s", reason, refusal)
	}
	return g.Log.Sync()
}

func (g *Gate) ask(ctx context.Context, r Request) (grant *Grant, outcome, refusal string) {
	if g.Approval == Never {
		return nil, "rejected", "this session never asks"
	}
	if g.Approver == nil {
		return nil, "unavailable", "there is nobody to ask"
	}
	decision, err := g.Approver(ctx, r)
	switch reason := strings.TrimSpace(decision.Reason); {
	case err != nil:
		return nil, "cancelled", "the question was not answered"
	case decision.Allow:
		return decision.Grant, AllowedOnce, ""
	case reason != "":
		return nil, "rejected", fmt.Sprint("the user said no: ", reason)
	}
	return nil, "rejected", "the user said no"
}
