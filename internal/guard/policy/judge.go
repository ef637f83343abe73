package policy

import (
	"strings"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/review"
)

// This file has the entry points that give a verdict, one for each moment of a save, and the order of the rules.

// Judge gives the verdict at the first destructive step, before any content is known. A removal is also judged as if it
// saved an empty file, unless it is only the first half of a save.
func (d *Decision) Judge(f File) Verdict {
	v, final := d.judgeWriter(f, true)
	if final || v.Merges || d.Route != Remove || d.removesToSave(f) {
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
		// The writer's last save was merged, so its buffer lacks what the merge brought in. It has opened the file
		// since, as for a local history, which hides that from the version rule. Merge from that save again.
		v.Base = f.Find(base)
		return d.merge(f, v, next)
	}
	return v
}

// JudgeMove gives the verdict on moving the file to another path, which in itself loses nothing. But a move to a
// backup, as by `sed -i.bak`, is the first step of a save. If the next step were refused, only an editor is known to
// put the backup back, so any other stale writer is refused here.
func (d *Decision) JudgeMove(f File, to string) Verdict {
	if !IsBackup(d.Path, to) || d.opened == nil || d.inherited || d.Is(identity.Editor) || d.options.Merge {
		return Verdict{}
	}
	v, _ := d.judgeWriter(f, false)
	return v
}

// JudgeStart gives the verdict on a save of which only the start has been written. It refuses only if that shows that
// the whole will be refused. Many programs ignore an error from close, but few ignore one from write.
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
	// Complete has found no line of the old text in start, and takes start for the top of a longer text. But a shell
	// that has written as many lines as the file had, as in `echo new > f`, has most likely written all.
	if d.Is(identity.Shell) && !v.Merges && whole == reference && !strings.Contains(start, firstLine(reference)) {
		whole = start
	}
	return d.JudgeWhole(f, authorship.Text{Content: whole, Exists: true})
}

// JudgeClose gives the verdict when one descriptor is closed, which need not be the last. In `{ cat head; cat rest; } >
// f` each command closes one. So a shell's save is refused here only once it has come as far as the end of the copy
// that it was made from.
func (d *Decision) JudgeClose(f File, text authorship.Text) Verdict {
	v := d.JudgeWhole(f, text)
	// A shell that has run its only command by exec, as `sh -c 'cat new > f'` may, closes the file only once.
	becameCommand := d.Source != nil && d.Source.Process == d.Process && !d.Source.Is(identity.Shell)
	if v.Reason == "" || !d.Is(identity.Shell) || becameCommand {
		return v
	}
	if _, whole := review.Complete(text.Content, v.Base.Content); whole && v.Base.Content != "" {
		return v
	}
	return Verdict{}
}

// AwaitsContent reports whether some new content could be refused or merged. Such a save must be staged, and no part of
// it may be published before the whole is judged.
func (d *Decision) AwaitsContent(f File) bool {
	v, final := d.judgeWriter(f, true)
	if final || v.Merges {
		return v.Merges || v.Reason != ""
	}
	if d.acceptsAnyContent(f) {
		return false
	}
	changes, more := d.unseenChanges(f)
	couldLoseWork := len(changes) > 0 || more || d.unreadContent(f, "").Reason != ""
	return couldLoseWork && !d.isNobodysWork(f)
}

// HasObservation reports whether the writer has an observation of the file.
func (d *Decision) HasObservation() bool { return d.opened != nil }

// judgeWriter applies the exemptions and rules that need no new content. final is set if no content can change the
// verdict. nothingWritten says that the writer has written no byte so far.
func (d *Decision) judgeWriter(f File, nothingWritten bool) (v Verdict, final bool) {
	now := f.Now()
	switch {
	case d.PutsBack, d.Intent == nil && d.Is(identity.Restorer) && d.Is(identity.NonObserving):
		return Verdict{}, true // git is never refused a file: it would stop halfway, and leave the checkout in a mess
	case f.Absence() == SetAside:
		return d.refuse(f, Changed), true
	case d.Intent != nil:
		return d.refuse(f, d.judgeIntent(now)), true
	case d.Route == Append, d.Locked, d.Image.Label.Force, d.allowed != nil && d.allowed.Content == now.Content:
		return Verdict{}, true
	case f.Absence() == BeingSaved && d.opened == nil:
		return Verdict{}, true // a writer that has read nothing cannot be made stale by the open save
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
	case v.Reason == Changed && d.mayMerge(f, v.Base):
		v.Reason = ""
		v.Merges = true
	}
	return v, v.Reason != ""
}

// removesToSave reports whether a removal is exempt from the content rule. A person's is, and so is one that loses
// nothing, or is the first half of a save whose content is judged later.
func (d *Decision) removesToSave(f File) bool {
	if !d.isAgent() || d.Is(identity.Replacer) {
		return true
	}
	// A process that reads a file and then removes it is taken to be saving it. That does not hold for a harness: none
	// saves that way, and Codex reads a file before it deletes it.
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

// mayMerge reports whether a stale save that was made from base can be put to a three-way merge.
func (d *Decision) mayMerge(f File, base authorship.Text) bool {
	if !d.options.Merge || d.Route != Replace || f.Absence() == BeingSaved {
		return false
	}
	return !f.Text().Lost && base.Exists && isText(base)
}

// merge turns the verdict on a stale save into a merge, if that is clean and its result passes the content rule.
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

func firstLine(text string) string { return text[:strings.IndexByte(text, '\n')+1] }
