package bisect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/fault"
)

func TestAmongFindsTheNarrowestRange(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		n := 2 + random.IntN(40)
		turn, skipRate := 1+random.IntN(n-1), []float64{0, 0.2, 0.8, 1}[seed%4]
		names, outcomes := make([]string, n), make([]Outcome, n)
		for i := range names {
			if names[i] = fmt.Sprint("t", i); i > 0 && i < n-1 && random.Float64() < skipRate {
				outcomes[i] = Skip
			} else if i >= turn {
				outcomes[i] = Bad
			}
		}
		var probed, skipped []string
		got, err := Among(t.Context(), names, func(_ context.Context, name string) (Outcome, error) {
			i := slices.Index(names, name)
			if i == 0 || i == n-1 || slices.Contains(probed, name) {
				t.Fatalf("seed %d: probed %s, which is known", seed, name)
			}
			if probed = append(probed, name); outcomes[i] == Skip {
				skipped = append(skipped, name)
			}
			return outcomes[i], nil
		})
		bad := slices.Index(outcomes, Bad)
		good := bad - 1
		for outcomes[good] != Good {
			good--
		}
		if err != nil || got.LastGood != names[good] || got.FirstBad != names[bad] || !slices.Equal(got.Undecided, names[good+1:bad]) ||
			!slices.Equal(got.Skipped, skipped) || (len(got.Notes) > 0) != (bad-good > 1) {
			t.Fatalf("seed %d: %v gives %+v, %v", seed, outcomes, got, err)
		}
		if skipRate == 0 && len(probed) > bits.Len(uint(n-2)) {
			t.Fatalf("seed %d: %d probes for %d toolchains", seed, len(probed), n)
		}
	}
}

func TestAmongNeverGivesNull(t *testing.T) {
	answer, err := Among(t.Context(), []string{"./old", "./old", "new+rustflags=-O"}, nil)
	text, _ := json.Marshal(answer)
	if want := `{"last_good":"./old","first_bad":"new+rustflags=-O","skipped":[],"undecided":[]}`; err != nil || string(text) != want {
		t.Errorf("%s, %v", text, err)
	}
}

func TestAmongRefusesListsWithNoOrder(t *testing.T) {
	for _, list := range []string{"", "a", "a a", "a b a", "a b c b d"} {
		if _, err := Among(t.Context(), strings.Fields(list), nil); !fault.IsInput(err) {
			t.Errorf("%q: %v", list, err)
		}
	}
}

func TestAmongKeepsItsProgressWhenTheProbeFails(t *testing.T) {
	broken := errors.New("no engine")
	got, err := Among(t.Context(), strings.Fields("a b c d e"), func(_ context.Context, name string) (Outcome, error) {
		if name == "c" {
			return Good, nil
		}
		return Good, broken
	})
	if !errors.Is(err, broken) || got.LastGood != "c" || !slices.Equal(got.Undecided, []string{"d"}) {
		t.Errorf("%+v, %v", got, err)
	}
}
