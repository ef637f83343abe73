package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/guard/activity"
	"github.com/dshfs/dshfs/guard/history"
	"github.com/dshfs/dshfs/guard/report"
)

// picture waits for one that the page does not have.
func (s *Server) picture(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	for ; ; time.Sleep(lookEvery) {
		if picture, err := s.monitor.Look(); err != nil || picture.Version != after(r) || ctx.Err() != nil {
			return picture, err
		}
	}
}

func (s *Server) change(r *http.Request) (any, error) {
	id, _ := strconv.ParseUint(r.FormValue("id"), 10, 64) // no change has the id 0
	detail, err := s.monitor.Inspect(report.ChangeRef{Path: r.FormValue("path"), ID: history.ID(id)})
	return map[string]any{"diff": detail.Diff, "summary": detail.Summary, "changedSince": detail.ChangedSince}, err
}

// remedy runs to its end even if the page goes away.
func (s *Server) remedy(r *http.Request) (any, error) {
	body, err := readBody[struct {
		Action activity.Action
		Change activity.Change
	}](r)
	if err != nil {
		return nil, err
	}
	return s.monitor.Remedy(context.WithoutCancel(r.Context()), body.Action, body.Change)
}
