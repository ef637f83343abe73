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
	// The page sends instants, since a day begins by the browser's clock.
	instant := func(name string) (t time.Time) {
		if ms, err := strconv.ParseInt(r.FormValue(name), 10, 64); err == nil {
			t = time.UnixMilli(ms)
		}
		return t
	}
	return activity.Filter{
		Search: r.FormValue("search"), Exact: r.FormValue("exact") == "true", Actor: identity.Actor(r.FormValue("actor")),
		Since: instant("since"), Until: instant("until"),
	}
}

// picture waits for one that the page does not have.
func (s *Server) picture(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	for ; ; time.Sleep(lookEvery) {
		if version, err := s.monitor.Version(); err != nil || version != after(r) || ctx.Err() != nil {
			return s.monitor.Look(activity.Query{Filter: filterOf(r), From: r.FormValue("from"), Limit: rowsInPage})
		}
	}
}

func (s *Server) change(r *http.Request) (any, error) {
	return s.monitor.Inspect(r.FormValue("key"), filterOf(r))
}

// consent is a remedy that the person has been shown, with its preview's digest.
type consent struct {
	Request remedy.Request
	Digest  string
}

func (s *Server) preview(r *http.Request) (any, error) {
	body, err := readBody[consent](r)
	if err != nil {
		return nil, err
	}
	return s.monitor.Preview(body.Request)
}

// remedy runs to its end even if the page goes away.
func (s *Server) remedy(r *http.Request) (any, error) {
	body, err := readBody[consent](r)
	if err != nil {
		return nil, err
	}
	return s.monitor.Confirm(context.WithoutCancel(r.Context()), body.Request, body.Digest)
}
