package cargo

import (
	"regexp"
	"strconv"

	"cratequake/results"
)

// costLine is what BuildOptions.Measure makes each successful run of rustc print.
var costLine = regexp.MustCompile(`^cratequake: (\S{1,100}) (\S{1,100}) \(([\w ]{1,200})\) took (\d{1,9}\.\d\d) s of CPU and (\d{1,9}) MiB$`)

// mostCosts bounds what forged lines can make us keep.
const mostCosts = 20_000

// costs holds the dearest run of each unit, which may be compiled several times with other features.
type costs struct {
	list   []results.Cost
	places map[results.Cost]int
}

// read tells whether a line is about a unit's cost, and whether it says anything new.
func (c *costs) read(line string) (isCost, isNew bool) {
	match := costLine.FindStringSubmatch(line)
	if match == nil {
		return false, false
	}
	unit := results.Cost{Package: match[1], Version: match[2], Unit: match[3]}
	seconds, _ := strconv.ParseFloat(match[4], 64)
	mebibytes, _ := strconv.ParseInt(match[5], 10, 64)
	if c.places == nil {
		c.places = map[results.Cost]int{}
	}
	at, known := c.places[unit]
	if !known && len(c.list) >= mostCosts {
		return true, false
	} else if !known {
		at = len(c.list)
		c.places[unit], c.list = at, append(c.list, unit)
	}
	before := c.list[at].Usage
	c.list[at].Usage = results.Usage{CPUSeconds: max(before.CPUSeconds, seconds), PeakBytes: max(before.PeakBytes, mebibytes<<20)}
	return true, c.list[at].Usage != before
}
