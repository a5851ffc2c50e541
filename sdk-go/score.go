package berth

// MaxNodeScore is the highest score that a node may end up with.
const MaxNodeScore = 100

// Normalize is kube-scheduler's default normalisation: the highest score becomes 100, or with reverse 0.
func Normalize(scores []int64, reverse bool) {
	var highest int64
	for _, score := range scores {
		highest = max(highest, score)
	}
	for i, score := range scores {
		scores[i] = 0
		if highest > 0 {
			scores[i] = score * MaxNodeScore / highest
		}
		if reverse {
			scores[i] = MaxNodeScore - scores[i]
		}
	}
}
