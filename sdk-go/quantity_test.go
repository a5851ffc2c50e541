package berth

import (
	"math"
	"testing"
)

func TestEveryNotationOfAQuantityIsExact(t *testing.T) {
	for text, millis := range map[string]Quantity{
		"2": 2000, "500m": 500, "1.5Gi": 1536 << 20 * 1000, "1e3": 1e6, "2k": 2e6, "-.25": -250, "+1n": 1,
		"0": 0, "1e-999999": 1, "9E": math.MaxInt64, "1e999999": math.MaxInt64, "1.0000000000000000000001": 1001,
	} {
		if got, err := ParseQuantity(text); got != millis || err != nil {
			t.Errorf("%s is %d, %v; want %d", text, got, err, millis)
		}
	}
	for _, typo := range []string{"", "Gi", "1GB", "1.2.3", "1 Gi", "1e", "1ki", "--1"} {
		if got, err := ParseQuantity(typo); err == nil {
			t.Errorf("%q is %d", typo, got)
		}
	}
}
