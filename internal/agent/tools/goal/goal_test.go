package goal

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
)

type session struct {
	*Tracker
	t *testing.T
}

// withGoal returns a session in which the user has asked for a goal, and that turn has ended.
func withGoal(t *testing.T, rounds int) session {
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	log.Watch(func(e sessionlog.Event) { log.Past = append(log.Past, e) }) // what a resumed session would find
	s := session{New(log), t}
	args := createArgs{Objective: "pass the tests", MaxRounds: rounds}
	s.expect(s.create(args), "only in a turn where the user has spoken")
	s.userSpeaks()
	s.expect(s.create(args), "")
	s.expect(s.create(args), "a goal already")
	s.endTurn(sessionlog.EndReason{Kind: sessionlog.Completed})
	return s
}

func (s session) record(eventType string, data any) {
	encoded, _ := json.Marshal(data)
	s.Record(sessionlog.Event{Type: eventType, Data: encoded})
}

func (s session) userSpeaks() {
	s.record(sessionlog.UserMessage, sessionlog.Message{Source: sessionlog.Source{Kind: sessionlog.FromUser}})
}

func (s session) endTurn(reason sessionlog.EndReason) {
	s.record(sessionlog.TurnEnd, sessionlog.TurnEndData{Reason: reason})
}

func (s session) act(args updateArgs) error {
	args.ID, args.Revision = s.state.Goal.ID, s.state.Goal.Revision
	return s.update(args)
}

// expect takes "" for no error.
func (s session) expect(err error, want string) {
	s.t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		s.t.Errorf("got %v, want %q", err, want)
	}
}

func (s session) expectRound(want bool) {
	s.t.Helper()
	message, err := s.Next()
	if err != nil || (message != nil) != want {
		s.t.Fatalf("in %+v, the next round is %v, %v", s.state, message, err)
	}
	if message != nil {
		s.record(sessionlog.UserMessage, message)
	}
}

func TestRoundsGoOnUntilTheGoalIsComplete(t *testing.T) {
	s := withGoal(t, 0)
	s.expectRound(true)
	s.expectRound(true)
	s.expect(s.update(updateArgs{ID: s.state.Goal.ID, Revision: 9, Action: Complete}), "GOAL_STALE")
	s.expect(s.act(updateArgs{Action: Complete}), "")
	s.expectRound(false)
}

func TestOnlyTheUserAddsRounds(t *testing.T) {
	s := withGoal(t, 1)
	s.expectRound(true)
	s.expectRound(false)
	s.expect(s.act(updateArgs{Action: "edit", MaxRounds: 2}), "only the user")
	s.userSpeaks()
	s.expect(s.act(updateArgs{Action: "resume"}), "used all its rounds")
	s.expect(s.act(updateArgs{Action: "edit", MaxRounds: maxRounds + 1}), "INVALID_ARGS")
	s.expect(s.act(updateArgs{Action: "edit", MaxRounds: 2}), "")
	s.expect(s.act(updateArgs{Action: "resume"}), "")
	s.expectRound(true)
}

func TestModelMustTryBeforeItGivesUp(t *testing.T) {
	s := withGoal(t, 0)
	giveUp := updateArgs{Action: Blocked, Reason: "too hard"}
	for range minRounds {
		s.expect(s.act(giveUp), "rounds of trying")
		s.expectRound(true)
	}
	s.expect(s.act(updateArgs{Action: Blocked}), "takes a blocked_reason")
	s.expect(s.act(giveUp), "")
	s.expectRound(false)
}

func TestRestartOrInterruptionWaitsForTheUser(t *testing.T) {
	interrupted := withGoal(t, 0)
	restarted := session{New(interrupted.log), t}
	interrupted.endTurn(sessionlog.EndReason{Kind: sessionlog.Aborted})
	for _, s := range []session{interrupted, restarted} {
		s.expectRound(false)
		s.userSpeaks()
		s.expect(s.act(updateArgs{Action: "resume"}), "")
		s.expectRound(true)
	}
}
