package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/activity"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

const rowsInPage = 100

func filterOf(r *http.Request) activity.Filter {
	// The page sends Unix milliseconds and not dates, since a day begins in the browser's time zone.
	instant := func(name string) (t time.Time) {
		if ms, err := strconv.ParseInt(r.FormValue(name), 10, 64); err == nil {
			t = time.UnixMilli(ms)
		}
		return t
	}
	return activity.Filter{
		Search: r.FormValue("search"), Exact: r.FormValue("exact") == "true",
		Actor: identity.Actor(r.FormValue("actor")), Since: instant("since"), Until: instant("until"),
	}
}

// nextOverview is a long poll: it waits until the workspace has changed since the version that the page has.
func (s *Server) nextOverview(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	for ; ; time.Sleep(pollInterval) {
		if version, err := s.monitor.Version(); err != nil || version != after(r) || ctx.Err() != nil {
			return s.monitor.Snapshot(activity.Query{Filter: filterOf(r), From: r.FormValue("from"), Limit: rowsInPage})
		}
	}
}

func (s *Server) change(r *http.Request) (any, error) {
	return s.monitor.Inspect(r.FormValue("key"), filterOf(r))
}

// confirmation is a remedy that the person has been shown, with its preview's digest.
type confirmation struct {
	Request remedy.Request
	Digest  string
}

func (s *Server) preview(r *http.Request) (any, error) {
	body, err := readBody[confirmation](r)
	if err != nil {
		return nil, err
	}
	return s.monitor.Preview(body.Request)
}

// remedy runs to its end even if the page goes away.
func (s *Server) remedy(r *http.Request) (any, error) {
	body, err := readBody[confirmation](r)
	if err != nil {
		return nil, err
	}
	return s.monitor.Confirm(context.WithoutCancel(r.Context()), body.Request, body.Digest)
}
