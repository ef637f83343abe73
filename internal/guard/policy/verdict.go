package policy

import (
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// Reason says which rule refused a write. It is empty if none did. The journal stores it.
type Reason string

// The reasons of the version rule.
const (
	Changed     Reason = "changed"     // the file changed after the writer read it
	Deleted     Reason = "deleted"     // it was deleted after the writer read it
	Exists      Reason = "exists"      // the writer expected no file
	Unmergeable Reason = "unmergeable" // it changed, and the merge was not clean
)

// The reasons of the unread rule, and of the content rule.
const (
	Unread     Reason = "unread"      // the writer has not read all of it, and strict mode or its own intent wants that
	OthersWork Reason = "others-work" // an agent never read another actor's uncommitted change
	Replaces   Reason = "replaces"    // it has read that only as a part of this save, which replaces it
	Undoes     Reason = "undoes"      // the new content takes back a change that the writer has not seen
)

// Verdict is the policy's answer. The zero Verdict lets the write through as it is.
type Verdict struct {
	Reason Reason
	// Against are the authors of what the writer has not seen.
	Against []string
	// The refusal comes with the diff from Seen, which was the file until the time Since. If that text is lost, SeenState names it.
	Seen      authorship.Text
	SeenState history.State
	Since     Time
	// Base is the text that the write was probably made from. It may be later than Seen.
	Base authorship.Text
	// Merges is set if the write is let through only to be merged from Base. For a whole text, Merged is the result.
	Merges bool
	Merged string
	// AwaitsSource is set if the verdict depends on who writes into the file that a shell has opened.
	AwaitsSource bool
}

// Judge gives the verdict at the first destructive step, before any content is known.
func (d *Decision) Judge(f File) Verdict {
	if v, final := d.judgeWriter(f, true); final || v.Merges || d.Route != Remove || d.removesToSave(f) {
		return v
	}
	return d.judgeContent(f, "")
}

// JudgeWhole gives the verdict on the whole new content, before it is published.
func (d *Decision) JudgeWhole(f File, next authorship.Text) Verdict {
	v, final := d.judgeWriter(f, next.Content == "" && !next.Lost)
	switch {
	case final:
		return v
	case v.Merges:
		return d.merge(f, v, next)
	case !isText(next):
		return v
	}
	v = d.judgeContent(f, next.Content)
	if base := d.seen.merged; v.Reason == Undoes && d.options.Merge && base.Exists() {
		// Its buffer is still what it last saved, though it has opened the file since, as for a local history.
		v.Base = f.Find(base)
		return d.merge(f, v, next)
	}
	return v
}

// JudgeMove gives the verdict on moving the file to another path. That loses nothing. But moving it to
// a backup is the first step of a save, and only editors are known to put it back if the next is refused.
func (d *Decision) JudgeMove(f File, to string) Verdict {
	if !IsBackup(d.Path, to) || d.opened == nil || d.inherited || d.Is(identity.Editor) || d.options.Merge {
		return Verdict{}
	}
	v, _ := d.judgeWriter(f, false)
	return v
}

// JudgeStart refuses a save early if that much of it shows that the whole will be refused.
// Many programs ignore an error from close, but few ignore one from write.
func (d *Decision) JudgeStart(f File, start string) Verdict {
	v, final := d.judgeWriter(f, false)
	if final || !v.Merges && !d.AwaitsContent(f) {
		return v
	}
	reference := f.Text().Content
	if v.Merges {
		reference = v.Base.Content
	}
	whole, ok := review.Complete(start, reference)
	if !ok {
		return Verdict{}
	}
	// `echo new > f` has had as many lines as f by now, and none of them: that is no heading for the old text.
	if d.Is(identity.Shell) && !v.Merges && whole == reference && !strings.Contains(start, firstLine(reference)) {
		whole = start
	}
	return d.JudgeWhole(f, authorship.Text{Content: whole, Exists: true})
}

// JudgeClose is JudgeWhole at the close of one descriptor. In `{ cat head; cat rest; } > f` each command
// closes one, so a shell's save is taken for whole only once it has come to the end of the copy that it is made from.
func (d *Decision) JudgeClose(f File, text authorship.Text) Verdict {
	v := d.JudgeWhole(f, text)
	oneCommand := !d.Is(identity.Shell) || d.Source != nil && d.Source.Process == d.Process && !d.Source.Is(identity.Shell)
	if v.Reason == "" || oneCommand {
		return v
	}
	if _, whole := review.Complete(text.Content, v.Base.Content); whole && v.Base.Content != "" {
		return v
	}
	return Verdict{}
}

// AwaitsContent reports whether some new content could be refused or merged. No part of such a save may be published.
func (d *Decision) AwaitsContent(f File) bool {
	v, final := d.judgeWriter(f, true)
	if final || v.Merges {
		return v.Merges || v.Reason != ""
	}
	if d.isSpared(f) {
		return false
	}
	changes, more := d.sinceSeen(f)
	return (len(changes) > 0 || more || d.unreadContent(f, "").Reason != "") && !d.isNobodysWork(f)
}

// Informed reports whether the write rests on a copy of the file.
func (d *Decision) Informed() bool { return d.opened != nil }

// judgeWriter applies what needs no new content. final is set if no content can change the verdict.
func (d *Decision) judgeWriter(f File, nothingWritten bool) (v Verdict, final bool) {
	now := f.Now()
	switch {
	case d.Kept, d.Intent == nil && d.Is(identity.Restorer) && d.Is(identity.Unseeing):
		return Verdict{}, true // git cannot stop halfway
	case f.Absence() == SetAside:
		return d.refuse(f, Changed), true
	case d.Intent != nil:
		return d.refuse(f, d.judgeIntent(now)), true
	case d.Route == Append, d.Locked, d.Image.Label.Force, d.allowed != nil && d.allowed.Content == now.Content:
		return Verdict{}, true
	case f.Absence() == BeingSaved && d.opened == nil:
		return Verdict{}, true
	case d.replacesOutput(f):
		return Verdict{}, true
	}
	v = d.versionRule(f)
	if v.Reason == "" {
		v = d.unreadRule(f)
	}
	switch {
	case nothingWritten && d.mayRedirectOutput(f):
		return Verdict{AwaitsSource: true}, true
	case v.Reason == Changed && d.options.Merge && d.Route == Replace && f.Absence() != BeingSaved &&
		!f.Text().Lost && v.Base.Exists && isText(v.Base):
		v.Reason, v.Merges = "", true
	}
	return v, v.Reason != ""
}

func (d *Decision) judgeIntent(now Copy) Reason {
	expected := CopyOf(d.Intent.Expect, 0)
	switch {
	case d.Intent.Unconditional:
	case d.Intent.Unread:
		return Unread
	case !expected.Exists() && now.Exists():
		return Exists
	case expected.Exists() && !now.Exists():
		return Deleted
	case now.Exists() && !d.isCurrent(expected, now):
		return Changed
	}
	return ""
}

func (d *Decision) isCurrent(opened, now Copy) bool {
	return opened.sameVersion(now) || !d.options.Strict && opened.SameBytes(now)
}

// observation returns the one that counts. That of an earlier run may vouch for a write, but not block one:
// a generator that is run afresh each time would be stale for good. The content rule still holds it to that.
func (d *Decision) observation(now Copy) *observation {
	if d.earlier && !d.opened.SameBytes(now) {
		return nil
	}
	return d.opened
}

func (d *Decision) versionRule(f File) Verdict {
	now := f.Now()
	o := d.observation(now)
	switch {
	case o == nil, o.gone && (!now.Exists() || f.Absence() == TakenAway || f.Absence() == MovedAway):
	case !now.Exists():
		if last := newest(f); d.options.Strict || last.Actor != d.Actor() || last.After.Exists() {
			return d.refuse(f, Deleted)
		}
	case !d.isCurrent(o.Copy, now) && !d.discards():
		return d.refuse(f, Changed)
	}
	return Verdict{}
}

// discards reports whether a person removes a file that only their terminal has read: `cat f`, an edit elsewhere, `rm f`.
func (d *Decision) discards() bool {
	return d.Route == Remove && d.inherited && !d.isAgent() && !d.options.Strict && !d.Is(identity.Replacer) && !d.refused
}

// removesToSave reports whether a removal is no loss, or is the first step of a save, whose content is judged later.
func (d *Decision) removesToSave(f File) bool {
	if !d.isAgent() || d.Is(identity.Replacer) {
		return true
	}
	// No agent's own program saves that way, but Codex reads a file before it deletes it.
	if d.opened != nil && d.opened.own && !d.inherited && !d.Is(identity.Agent) {
		return true
	}
	return d.removesBackup(f)
}

// removesBackup reports whether the writer's actor has itself moved the file here, as in `sed -i.bak … f; rm f.bak`.
func (d *Decision) removesBackup(f File) bool {
	last := newest(f)
	return d.Route == Remove && last.Actor == d.Actor() && last.Other != "" && !last.Before.Exists()
}

func (d *Decision) merge(f File, stale Verdict, next authorship.Text) Verdict {
	merged, clean := merge.Merge(stale.Base.Content, f.Text().Content, next.Content, merge.Options{})
	if !clean || next.Lost || stale.Base.Lost {
		stale.Reason, stale.Merges = Unmergeable, false
		return stale
	}
	if v := d.judgeContent(f, merged); v.Reason != "" {
		return v
	}
	return Verdict{Merges: true, Merged: merged, Base: stale.Base}
}

// maxLookBack is how many changes back a verdict looks at each one.
const maxLookBack = 256

// refuse describes a refusal that rests on the copy which the writer has opened, or has said that it expects.
func (d *Decision) refuse(f File, reason Reason) Verdict {
	var from Copy
	switch {
	case reason == "":
		return Verdict{}
	case reason == Unread:
		return Verdict{Reason: reason, Base: f.Text(), Seen: f.Text(), Since: d.Time}
	case d.Intent != nil:
		from = CopyOf(d.Intent.Expect, d.Intent.Expect.Version.CtimeNs)
	case d.opened != nil && !d.opened.gone:
		from = d.opened.Copy
	}
	v := Describe(f, from)
	v.Reason = reason
	return v
}

// Describe says who has changed a file since a copy of it was made.
func Describe(f File, from Copy) Verdict {
	text := f.Find(from)
	v := Verdict{Base: text, Seen: text, SeenState: from.State(), Since: from.At}
	count := 0
	for c := range since(f, from, true) {
		v.blame(c.Author)
		v.Since = min(v.Since, c.Time.UnixNano())
		count++
		if count == maxLookBack {
			break
		}
	}
	if last := newest(f); count == 0 && last.After.SameBytes(f.Now().State()) {
		v.blame(last.Author)
	} else if count == 0 {
		v.blame(history.Author{Actor: identity.Outside})
	}
	return v
}

func (v *Verdict) blame(author history.Author) {
	if name := author.String(); name != "" && !slices.Contains(v.Against, name) {
		v.Against = append(v.Against, name)
	}
}

func firstLine(text string) string { return text[:strings.IndexByte(text, '\n')+1] }
