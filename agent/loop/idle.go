package loop

import "context"

// await reports whether there is another turn to take. It waits for background work to ask for one.
func (a *Agent) await(ctx context.Context) (bool, error) {
	for {
		busy := false
		for work := range a.Hooks.Background.All() {
			busy = busy || work.Busy() // before the inbox is read, so that a last message is not missed
		}
		if a.Log.View().Waiting() {
			return true, nil
		}
		if !busy {
			break
		}
		select {
		case <-a.arrivals():
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	for next := range a.Hooks.Idle.All() {
		m, err := next()
		if err != nil {
			return false, err
		}
		if m != nil {
			return true, a.Followup(*m)
		}
	}
	return false, nil
}

func (a *Agent) stopBackground() {
	for work := range a.Hooks.Background.All() {
		work.Stop()
	}
}
