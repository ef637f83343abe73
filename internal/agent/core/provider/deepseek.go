package provider

import "time"

const deepSeekFlash = "deepseek-flash"

// deepSeekModels come from DeepSeek's own pricing page, at its peak rates. The catalogue has neither
// its current model nor its current prices, which are up to four times those that it lists.
var deepSeekModels = []Model{
	{
		ID: deepSeekFlash, Window: 1_000_000, Vision: true,
		Price: Price{Input: 0.3, Output: 1.2, CacheRead: 0.006, CacheWrite: 0.3},
	},
	{
		ID: "deepseek-v4-pro", Window: 1_000_000,
		Price: Price{Input: 1.32, Output: 3.96, CacheRead: 0.044, CacheWrite: 1.32},
	},
}

// deepSeekAliases are retired models' names, which DeepSeek serves and bills as another.
var deepSeekAliases = map[string]string{
	"deepseek-v4-flash":            deepSeekFlash,
	"deepseek-v4-flash-vision-exp": deepSeekFlash,
}

// deepSeekPeak reports whether DeepSeek charges its full rates, and not half. It overlooks China's holidays, which are
// off-peak.
func deepSeekPeak(at time.Time) bool {
	day, hour := at.UTC().Weekday(), at.UTC().Hour()
	weekday := day != time.Saturday && day != time.Sunday
	return weekday && ((1 <= hour && hour < 4) || (6 <= hour && hour < 10))
}
