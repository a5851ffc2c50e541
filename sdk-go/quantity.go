package berth

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Quantity is a Kubernetes quantity in thousandths, rounded away from zero. It saturates a little above 8Pi.
type Quantity int64

// MilliValue is the amount in thousandths.
func (q Quantity) MilliValue() int64 { return int64(q) }

// Value is the amount in whole units, rounded away from zero.
func (q Quantity) Value() int64 { return int64(q/1000 + max(-1, min(1, q%1000))) }

// ParseQuantity reads text such as 2, 500m, 1.5Gi or 1e9. Digits past the 19th count only for rounding.
func ParseQuantity(text string) (Quantity, error) {
	rest, isNegative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if !isNegative {
		rest = strings.TrimPrefix(rest, "+")
	}
	suffix := strings.TrimLeft(rest, "0123456789.")
	whole, fraction, _ := strings.Cut(rest[:len(rest)-len(suffix)], ".")
	shift, exponent, isKnown := scale(suffix)
	if !isKnown || len(whole)+len(fraction) == 0 || strings.Contains(fraction, ".") {
		return 0, errors.New(strconv.Quote(text) + " is not a quantity (write it like 2, 500m, 1.5Gi or 1e9)")
	}
	var digits uint64
	isInexact := false
	for _, digit := range whole + fraction {
		if digits < 1e18 {
			digits = digits*10 + uint64(digit-'0')
		} else {
			exponent++
			isInexact = isInexact || digit != '0'
		}
	}
	if isInexact {
		digits++
	}
	millis := scaled(digits, shift, exponent+3-len(fraction))
	if isNegative {
		return -millis, nil
	}
	return millis, nil
}

// scale gives the powers of two and of ten for which a suffix stands.
func scale(suffix string) (shift, exponent int, isKnown bool) {
	switch {
	case suffix == "":
		return 0, 0, true
	case len(suffix) == 1:
		position := strings.Index("num kMGTPE", suffix)
		return 0, 3*position - 9, position >= 0
	case suffix[1:] == "i":
		position := strings.IndexByte("KMGTPE", suffix[0])
		return 10 * (position + 1), 0, position >= 0
	}
	power, err := strconv.ParseInt(suffix[1:], 10, 32)
	return 0, int(power), err == nil && (suffix[0] == 'e' || suffix[0] == 'E')
}

// scaled is digits × 2^shift × 10^exponent, rounded up.
func scaled(digits uint64, shift, exponent int) Quantity {
	high, low := bits.Mul64(digits, 1<<shift)
	for ; exponent < 0 && (high > 0 || low > 1); exponent++ {
		quotient, remainder := bits.Div64(high%10, low, 10)
		var carry uint64
		low, carry = bits.Add64(quotient, min(remainder, 1), 0)
		high = high/10 + carry
	}
	for ; exponent > 0 && high == 0 && low > 0; exponent-- {
		high, low = bits.Mul64(low, 10)
	}
	if high > 0 || low > math.MaxInt64 {
		return math.MaxInt64
	}
	return Quantity(low)
}
