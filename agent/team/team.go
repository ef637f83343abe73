// Package team runs several agents at once in one checkout. Each is an actor with a
// session of its own; the mount keeps them from overwriting each other, and tells their work apart.
// Start with [Start] and [Team.Wait].
package team

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/sessionlog"
)

// Options describe a team.
type Options struct {
	// Launch is the template for each agent. Its Actor and Resume are not used.
	Launch *app.Launch
	Tasks  []Task
	// Commit makes a commit for each agent that completes.
	Commit bool
	// Check, if set, is a shell command that each commit has to pass, on its own.
	Check string
	// NoMount leaves a workspace that is not mounted as it is. Shell commands are then not guarded.
	NoMount bool
	// Joined, if set, is shown each agent's session before it runs. The team runs and closes it.
	Joined func(name string, session *app.Session)
}

// Team is a group of agents at work. Its methods are safe for concurrent use.
type Team struct {
	options   Options
	ctx       context.Context
	began     time.Time
	checkout  *checkout
	committer *committer // nil unless there are commits to make
	members   []*member
	working   sync.WaitGroup
	finish    func() ([]Status, error)

	// mail is held to send a message and to decide that an agent stops, so that no message is left unread by an agent
	// that is just stopping. It guards each member's running and wakes.
	mail sync.Mutex
}

// Start mounts the workspace if need be, and starts every agent or none. Cancel ctx
// to interrupt them all. The caller must call Wait.
func Start(ctx context.Context, o Options) (*Team, error) {
	if o.Check != "" && !o.Commit {
		return nil, errors.New("a check is run on each commit: add --commit")
	}
	launch, err := o.Launch.WithConfig()
	if err != nil {
		return nil, err
	}
	var warned sync.Map // every agent meets the same faults, and the user is told of each once
	launch.Warn = func(message string) {
		if _, again := warned.LoadOrStore(message, true); !again {
			o.Launch.Warn(message)
		}
	}
	t := &Team{options: o, ctx: ctx, began: time.Now()}
	t.finish = sync.OnceValues(t.conclude)
	if t.members, err = enrol(o.Tasks, launch.Dir); err != nil {
		return nil, err
	}
	if t.checkout, err = openCheckout(launch.Dir, o); err != nil {
		return nil, err
	}
	for _, m := range t.members {
		if err := t.join(m, *launch); err != nil {
			return nil, errors.Join(err, t.close())
		}
	}
	if o.Commit {
		if t.committer, err = t.checkout.committerLike(t.members[0].session, o.Check); err != nil {
			return nil, errors.Join(err, t.close())
		}
	}
	t.mail.Lock()
	defer t.mail.Unlock()
	for _, m := range t.members {
		t.run(m)
	}
	return t, nil
}

// join opens a member's session and queues its task.
func (t *Team) join(m *member, launch app.Launch) (err error) {
	name := m.status.Name
	launch.Actor = name
	launch.Resume = m.task.Resume
	watchChild := launch.WatchChild
	launch.WatchChild = func(child *app.Session) {
		m.watchChild(child)
		if watchChild != nil {
			watchChild(child)
		}
	}
	if m.session, err = app.Start(&launch); err != nil {
		return err
	}
	m.status.Session = m.session.Log.Header.ID
	m.status.Subagents = descendants(app.Store(launch.Home), m.session.Log.Header.Own(m.session.Log.Past))
	m.session.Log.Watch(func(e sessionlog.Event) { m.record(e, true) })
	t.addTeamTools(m)
	if t.options.Joined != nil {
		t.options.Joined(name, m.session)
	}
	return m.session.Submit(m.task.Text)
}

// run sets a member to work until it has nothing left to answer. The caller holds mail.
func (t *Team) run(m *member) {
	m.running = true
	m.update(func(s *Status) {
		s.State = Running
		m.since = time.Now()
	})
	t.working.Go(func() {
		end, err := m.session.Run(t.ctx)
		err = cmp.Or(err, app.Explain(end))
		t.mail.Lock()
		defer t.mail.Unlock()
		m.running = false
		m.stopped(err, end.Kind == sessionlog.Aborted)
		if err == nil && m.session.Log.View().Waiting() {
			t.run(m)
		}
	})
}

// Statuses returns each agent's status now, in the order of the tasks.
func (t *Team) Statuses() []Status {
	statuses := make([]Status, len(t.members))
	for i, m := range t.members {
		m.update(func(s *Status) {
			statuses[i] = *s
			statuses[i].Files = slices.Clone(s.Files)
			statuses[i].Subagents = slices.Clone(s.Subagents)
			if s.State == Running {
				statuses[i].Milliseconds += time.Since(m.since).Milliseconds()
			}
		})
	}
	return statuses
}

// Wait waits for every agent, unmounts what Start mounted, and returns the statuses with
// their diffs and commits. An agent's failure is in its status; the error is about the rest.
func (t *Team) Wait() ([]Status, error) { return t.finish() }

func (t *Team) conclude() ([]Status, error) {
	t.working.Wait()
	err := t.close()
	statuses := t.Statuses()
	err = errors.Join(err, t.checkout.addDiffs(statuses))
	if t.committer != nil && t.ctx.Err() == nil {
		err = errors.Join(err, t.committer.commit(statuses))
	}
	return statuses, err
}

func (t *Team) close() error {
	failures := make([]error, len(t.members))
	var closing sync.WaitGroup
	for i, m := range t.members {
		if m.session != nil {
			closing.Go(func() { failures[i] = m.session.Close() })
		}
	}
	closing.Wait()
	t.checkout.close()
	return errors.Join(failures...)
}
