package history

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const (
	// excessLife is how long what one command has destroyed is kept, if that is too much for the budget.
	excessLife = 24 * time.Hour
	// maxJournals bounds the files that a store has open.
	maxJournals = 64
)

// trimPlan is what a trim is to do.
type trimPlan struct {
	// expired goes for its age, and evicted for want of room.
	expired, evicted []*item
	excess           *Excess
}

// trim drops what has expired. If history is too large, it drops the content of least worth until a quarter is free.
func (s *Store) trim() error {
	v, err := s.takeInventory()
	if err != nil {
		return err
	}
	items, err := s.appraise(v)
	if err != nil {
		return err
	}
	var plan trimPlan
	items, plan.expired = partition(items, func(it *item) bool { return time.Since(it.time) > time.Duration(s.budget.MaxAge) })
	if plan.evicted, plan.excess, err = s.makeRoom(v, items); err != nil {
		return err
	}
	// The note comes first in case we are killed, or else afterwards, when the disk has room for it.
	noteErr := s.editNotes(plan.note)
	err = errors.Join(s.drop(v, slices.Concat(plan.expired, plan.evicted)), s.dropExpiredJournals())
	if noteErr != nil {
		noteErr = s.editNotes(plan.note)
	}
	return errors.Join(err, noteErr)
}

func (plan trimPlan) note(n *Notes) {
	n.Excess = plan.excess
	for _, it := range slices.Backward(plan.evicted) {
		if it.worth == lastCopy {
			n.add(Dropped{[]byte(it.by.Path), it.by.Before.Version.Size, time.Now()})
		}
	}
}

func partition(items []*item, goes func(*item) bool) (staying, going []*item) {
	for _, it := range items {
		if goes(it) {
			going = append(going, it)
		} else {
			staying = append(staying, it)
		}
	}
	return staying, going
}

// makeRoom thins the journals, and chooses the content that is to go.
func (s *Store) makeRoom(v *inventory, items []*item) (evicted []*item, excess *Excess, err error) {
	used := s.bytesIn(".")
	onDisk := s.roomOnDisk(used)
	allowed := min(int64(s.budget.MaxSize), onDisk)
	if used <= allowed {
		return nil, nil, nil
	}
	shortened, firstJournal, err := s.thinJournals(v, items, allowed/4)
	if err != nil && !IsDiskFull(err) {
		return nil, nil, err
	}
	items, evicted = partition(items, func(it *item) bool { return it.by != nil && it.by.ID.journal() < firstJournal })
	excess = markExcess(items, int64(s.budget.MaxSize)/2, onDisk-allowed/4)
	if excess != nil {
		allowed = min(allowed, onDisk-excess.Bytes)
	}
	v.markRecent(items, allowed/8)
	// Conflicts and journals count, but cannot take all the room. What was stored during this trim is left to the next.
	others := used - shortened - v.size() - s.upkeep.grown.Load()
	return append(evicted, overflow(items, max(allowed*3/4-max(others, 0), allowed/4))...), excess, nil
}

// markExcess finds the latest command that has destroyed more than least, as `rm -r data` may. If that was
// lately, and no more than most, it is kept on top of the budget: neither it nor all the rest should go at once.
func markExcess(items []*item, least, most int64) (excess *Excess) {
	var extra []*item
	byCommand := map[Author][]*item{}
	for _, it := range items {
		if it.worth == lastCopy && time.Since(it.by.Time) < excessLife {
			command := Author{Actor: it.by.Actor, Command: it.by.Command}
			byCommand[command] = append(byCommand[command], it)
		}
	}
	for _, lost := range byCommand {
		found := &Excess{Files: len(lost)}
		for _, it := range lost {
			found.Bytes += it.size
		}
		found.Path = []byte(slices.MaxFunc(lost, func(a, b *item) int { return cmp.Compare(a.size, b.size) }).by.Path)
		found.Until = slices.MinFunc(lost, func(a, b *item) int { return a.by.Time.Compare(b.by.Time) }).by.Time.Add(excessLife)
		if found.Bytes > least && found.Bytes <= most && (excess == nil || found.Until.After(excess.Until)) {
			extra, excess = lost, found
		}
	}
	for _, it := range extra {
		it.extra = true
	}
	return excess
}

// markRecent marks about this much of what was stored last. Verdicts compare with it, and its record may be yet to come.
func (v *inventory) markRecent(items []*item, room int64) {
	stored := func(it *item) (pack uint32, offset int64) {
		if len(it.parts) == 0 || v.homes[it.parts[0]].plain {
			return 0, 0
		}
		home := v.homes[it.parts[0]]
		return home.number, home.blobs[it.parts[0]].offset
	}
	slices.SortFunc(items, func(a, b *item) int {
		packA, offsetA := stored(a)
		packB, offsetB := stored(b)
		return cmp.Or(cmp.Compare(packB, packA), cmp.Compare(offsetB, offsetA))
	})
	left := room
	for _, it := range items {
		if it.size > room {
			continue
		}
		left -= it.size
		if left < 0 {
			return
		}
		it.recent = true
	}
}

// overflow fills room with the content of most worth, and returns the rest. Of two with the same worth,
// the smaller and younger stays: a large file costs as much as a thousand notes. The extra ones take no room.
func overflow(items []*item, room int64) (rest []*item) {
	now := time.Now()
	rank := func(it *item) worth {
		if it.recent {
			return lastCopy + 1
		}
		return it.worth
	}
	cost := func(it *item) float64 { return float64(it.size) * (max(now.Sub(it.time), 0) + time.Minute).Seconds() }
	slices.SortStableFunc(items, func(a, b *item) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(cost(a), cost(b)))
	})
	for _, it := range items {
		switch {
		case it.extra:
		case it.size <= room:
			room -= it.size
		default:
			rest = append(rest, it)
		}
	}
	return rest
}

// drop removes content. The packs that have least to copy go first, which makes room on a full disk for the others.
func (s *Store) drop(v *inventory, items []*item) (err error) {
	for _, it := range items {
		if it.moved {
			err = errors.Join(err, ignoreMissing(s.state.Remove(movedName(it.key))))
		}
		for _, part := range it.parts {
			delete(v.homes, part)
		}
	}
	staying := map[*pack]int64{}
	for part, home := range v.homes {
		staying[home] += v.sizeOf(part)
	}
	packs := slices.SortedStableFunc(slices.Values(v.packs), func(a, b *pack) int { return cmp.Compare(staying[a], staying[b]) })
	for _, p := range packs {
		err = errors.Join(err, s.compact(p, func(key blobKey) bool { return v.homes[key] == p }))
	}
	return err
}

// thinJournals takes from the oldest journals all but the records of last copies, until they fit in room. If those
// records alone are too many, the oldest go too. It returns how much shorter the journals are, and the first that is left.
func (s *Store) thinJournals(v *inventory, items []*item, room int64) (shortened int64, first uint32, err error) {
	needed := map[ID]bool{}
	for _, it := range items {
		if it.worth == lastCopy {
			needed[it.by.ID] = true
		}
	}
	err = s.locked(func() error {
		before := s.journalsSize()
		defer func() { shortened = before - s.journalsSize() }()
		for _, j := range slices.Clone(s.journals[:len(s.journals)-1]) {
			// Another process may have rewritten it since it was read, or added to it.
			if s.journalsSize() <= room || v.journals[j] != j.size {
				break
			}
			err := s.rewrite(j, func(id ID, line []byte) []byte {
				if needed[id] {
					return line
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		for len(s.journals) > maxJournals || len(s.journals) > 1 && s.journalsSize() > 2*room {
			if err := s.dropOldestJournal(); err != nil {
				return err
			}
		}
		first = s.journals[0].number
		return nil
	})
	return shortened, first, err
}

func (s *Store) journalsSize() (total int64) {
	for _, j := range s.journals {
		total += j.size
	}
	return total
}

func (s *Store) dropOldestJournal() error {
	return s.restructure(func() error { return s.state.Remove(s.journals[0].name()) })
}

func (s *Store) dropExpiredJournals() error {
	return s.locked(func() error {
		if newest := s.newestJournal(); s.isExpired(newest) {
			if err := s.begin(newest.number+1, journalKind); err != nil {
				return err
			}
		}
		for len(s.journals) > 1 && s.isExpired(s.journals[0]) {
			if err := s.dropOldestJournal(); err != nil {
				return err
			}
		}
		return nil
	})
}
