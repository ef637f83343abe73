package inspect

import (
	"fmt"

	"github.com/dshfs/dshfs/sessionlog"
)

// Money says what a usage cost. It says so if a price is unknown, and does not count that as free.
func Money(u sessionlog.Usage) string {
	dollars := float64(u.Cost) / 1e9
	amount := fmt.Sprintf("$%.2f", dollars)
	switch {
	case u.Cost > 0 && dollars < 0.0001:
		amount = "under $0.0001"
	case u.Cost > 0 && dollars < 0.1:
		amount = fmt.Sprintf("$%.4f", dollars)
	}
	switch {
	case u.Priced == u.Total():
		return amount
	case u.Priced == 0:
		return "price unknown"
	}
	return fmt.Sprintf("%s and %d tokens of unknown price", amount, u.Total()-u.Priced)
}
