package sessionlog

// Entry is a message in history.
type Entry struct {
	Seq     int
	Message *Message // shared: never change it
	Tool    string   // for a result, the tool that was called
	Tokens  int      // estimated
	Chain   Chain    // of history up to and including this entry

	data []byte // for a result, the event's data, which a replacement must repeat
}

// Chain fingerprints a sequence of entries, so two histories compare in constant time.
type Chain uint64

// Next extends the fingerprint by the entry that event seq made.
func (c Chain) Next(seq int) Chain {
	c = (c ^ Chain(seq+1)) * 0x9e3779b97f4a7c15
	return c ^ c>>29
}

// View is the projection of a log at one moment. Later events never change one that a Log has returned.
type View struct {
	History  []Entry
	Preamble *Preamble // the latest request/header; nil before the first request
	Context  ContextData
	Title    string
	Position           // the latest turn and step
	TurnOpen bool      // a turn has started and not ended
	StepOpen bool      // likewise a step
	LastEnd  EndReason // of the latest turn that ended
	Usage    Usage     // of the whole session
	Tokens   int       // the size of the next request: the last reported usage, plus estimates
	NextSeq  int

	nextTurn, nextStep []Message
}

// Chain fingerprints the whole history.
func (v View) Chain() Chain { return chainOf(v.History) }

func chainOf(entries []Entry) Chain {
	if len(entries) == 0 {
		return 0
	}
	return entries[len(entries)-1].Chain
}

// Inbox returns the messages that wait in a queue.
func (v View) Inbox(q Queue) []Message {
	if q == NextTurn {
		return v.nextTurn
	}
	return v.nextStep
}

// Waiting reports whether either queue holds a message.
func (v View) Waiting() bool { return len(v.nextTurn)+len(v.nextStep) > 0 }

// Cursor lets a reader of history look at each entry once.
type Cursor struct {
	seen  int
	chain Chain
}

// Advance returns the entries that are new since the last call. If a replacement
// changed any that it had returned, it starts over and says so.
func (c *Cursor) Advance(history []Entry) (fresh []Entry, restarted bool) {
	if c.seen > len(history) || chainOf(history[:c.seen]) != c.chain {
		c.seen = 0
		restarted = true
	}
	fresh = history[c.seen:]
	c.seen = len(history)
	c.chain = chainOf(history)
	return fresh, restarted
}
