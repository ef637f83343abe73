package guard

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestVerdict(t *testing.T) {
	yes, no := func() bool { return true }, func() bool { return false }
	undoes := func() Reason { return ReasonUndoes }
	for name, c := range map[string]struct {
		situation
		want Reason
	}{
		"blind user":              {situation{exists: true, othersWork: yes}, ""},
		"blind agent":             {situation{exists: true, agent: true, othersWork: no}, ""},
		"agent on others' work":   {situation{exists: true, agent: true, othersWork: yes}, ReasonOthersWork},
		"current":                 {situation{exists: true, observed: true, sameVersion: true, agent: true, othersWork: yes}, ""},
		"saw a part":              {situation{exists: true, observed: true, sameVersion: true, sawPart: true, othersWork: yes}, ReasonOthersWork},
		"same bytes":              {situation{exists: true, observed: true, sameBytes: true}, ""},
		"current, but undoing":    {situation{exists: true, observed: true, sameVersion: true, objection: undoes}, ReasonUndoes},
		"stale":                   {situation{exists: true, observed: true}, ReasonChanged},
		"stale append":            {situation{exists: true, observed: true, harmless: true}, ""},
		"stale, but allowed":      {situation{exists: true, observed: true, permitted: true}, ""},
		"rm after a shell's cat":  {situation{exists: true, observed: true, inherited: true, removes: true}, ""},
		"the same by an agent":    {situation{exists: true, observed: true, inherited: true, removes: true, agent: true}, ReasonChanged},
		"mv from another disk":    {situation{exists: true, observed: true, inherited: true, removes: true, replaces: true}, ReasonChanged},
		"cp -f":                   {situation{exists: true, observed: true, inherited: true, removes: true, justRefused: true}, ReasonChanged},
		"fallback after a reread": {situation{exists: true, observed: true, sameVersion: true, fallsBack: true}, ReasonFallback},
		"deleted by another":      {situation{observed: true, deletedByOther: yes}, ReasonDeleted},
		"and seen absent":         {situation{observed: true, sawAbsent: true, deletedByOther: yes}, ""},
		"deleted by itself":       {situation{observed: true, deletedByOther: no}, ""},
		"strict, same bytes":      {situation{strict: true, exists: true, observed: true, sameBytes: true}, ReasonChanged},
		"strict, unread":          {situation{strict: true, exists: true}, ReasonUnread},
		"strict, lock file":       {situation{strict: true, exists: true, empty: true}, ""},
		"if-absent":               {situation{stated: true, sawAbsent: true}, ""},
		"if-absent, too late":     {situation{stated: true, sawAbsent: true, exists: true, permitted: true}, ReasonExists},
		"if-version, deleted":     {situation{stated: true}, ReasonDeleted},
		"if-version, stale":       {situation{stated: true, exists: true, harmless: true}, ReasonChanged},
	} {
		if got := verdict(c.situation); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFateOfAHunk(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, next string
		want                hunkFate
	}{
		"kept":                    {"a\nb\n", "a\nB\n", "A\nB\n", hunkKept},
		"old line is back":        {"a\nx < 1\n", "a\nx <= 1\n", "A\n  x<1\r\n", hunkUndone},
		"counter goes on":         {"5\n", "6\n", "7\n", hunkRewritten},
		"insertion is dropped":    {"a\n", "a\nline 1\n", "a\nline 10\n", hunkUndone},
		"insertion is moved":      {"a\nb\n", "a\nb\nnew\n", "new\na\nb\n", hunkKept},
		"insertion is formatted":  {"a\n", "a\nf('x', y)\n", "a\nf(\n  \"x\",\n  y,\n);\n", hunkKept},
		"deletion is back":        {"a\nold\nb\n", "a\nb\n", "a\nold\nB\n", hunkUndone},
		"common line added below": {"a\nreturn\nb\nc\nd\ne\n", "a\nb\nc\nd\ne\n", "a\nb\nc\nd\ne\nreturn\n", hunkKept},
	} {
		if got := compare(c.after, c.next).fate(printHunks(c.before, c.after)[0]); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestQueueIsFairAndForgetsIdleKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[string]
		var order []int
		var all sync.WaitGroup
		impatient, giveUp := context.WithCancel(t.Context())
		_ = q.Acquire(t.Context(), "key")
		for i := range 5 {
			ctx := t.Context()
			if i == 2 {
				ctx = impatient
			}
			all.Go(func() {
				if q.Acquire(ctx, "key") == nil {
					order = append(order, i)
					q.Release("key")
				}
			})
			synctest.Wait()
		}
		_ = q.Acquire(t.Context(), "other") // does not wait
		q.Release("other")
		giveUp()
		synctest.Wait()
		q.Release("key")
		all.Wait()
		if !slices.Equal(order, []int{0, 1, 3, 4}) || len(q.waiting) != 0 {
			t.Fatalf("order %v, %d keys left", order, len(q.waiting))
		}
	})
}
