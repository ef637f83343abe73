package provider

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/dshfs/dshfs/sessionlog"
)

// catalogue is compiled in, so nothing is fetched. Reading it takes some milliseconds.
var catalogue = sync.OnceValue(embedded.GetAll)

// Model is what the catalogue says of one.
type Model struct {
	ID        string
	Window    int
	MaxTokens int
	Vision    bool
	Reasons   bool
	Efforts   []string // that it takes; none if it takes a budget of tokens
	Effort    string   // by default
	Price     Price
}

// Price is in US dollars for a million tokens. The zero Price is an unknown one.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

func (p Provider) listing() catwalk.Provider {
	if p.Local || p.Name == "" {
		return catwalk.Provider{}
	}
	for _, listed := range catalogue() {
		if string(listed.ID) == cmp.Or(p.listedAs, p.Name) {
			return listed
		}
	}
	return catwalk.Provider{}
}

// DefaultModel is empty for a provider that serves whatever its user has installed.
func (p Provider) DefaultModel() string {
	if p == DeepSeek {
		return deepSeekFlash
	}
	return p.listing().DefaultLargeModelID
}

// Models lists those that the catalogue knows.
func (p Provider) Models() (models []Model) {
	if p == DeepSeek {
		return deepSeekModels
	}
	for _, m := range p.listing().Models {
		models = append(models, modelOf(m))
	}
	return models
}

func modelOf(m catwalk.Model) Model {
	return Model{
		ID: m.ID, Window: int(m.ContextWindow), MaxTokens: int(m.DefaultMaxTokens), Vision: m.SupportsImages,
		Reasons: m.CanReason, Efforts: m.ReasoningLevels, Effort: m.DefaultReasoningEffort, Price: priceOf(m),
	}
}

// Model looks one up, also by the alias that leaves out its date, as claude-haiku-4-5 does.
func (p Provider) Model(id string) (_ Model, known bool) {
	if p == DeepSeek {
		id = cmp.Or(deepSeekAliases[id], id)
	}
	models := p.Models()
	at := slices.IndexFunc(models, func(m Model) bool {
		date, dated := strings.CutPrefix(m.ID, id+"-20")
		return m.ID == id || dated && len(date) == len("251001")
	})
	if at < 0 {
		return Model{ID: id}, false
	}
	return models[at], true
}

// priceOf sorts out the catalogue's two cache prices, which it uses in both orders. A read
// is the cheapest of all, and a write, where it is charged for, is dearer than plain input.
func priceOf(m catwalk.Model) Price {
	price := Price{
		Input: m.CostPer1MIn, Output: m.CostPer1MOut,
		CacheRead: m.CostPer1MIn, CacheWrite: max(m.CostPer1MIn, m.CostPer1MInCached),
	}
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if cached > 0 {
			price.CacheRead = min(price.CacheRead, cached)
		}
	}
	return price
}

// Charge fills in the cost of a request that was made at this time, if the model's price is known.
func (p Provider) Charge(id string, u sessionlog.Usage, at time.Time) sessionlog.Usage {
	m, _ := p.Model(id)
	if m.Price.Input <= 0 {
		return u
	}
	millionths := m.Price.Input*float64(u.Input) + m.Price.Output*float64(u.Output) +
		m.Price.CacheRead*float64(u.CacheRead) + m.Price.CacheWrite*float64(u.CacheWrite)
	if p == DeepSeek && !deepSeekPeak(at) {
		millionths /= 2
	}
	u.Priced = u.Total()
	u.Cost = int64(math.Round(millionths * 1000))
	return u
}
