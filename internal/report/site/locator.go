package site

import "hash/fnv"

// locator lets a browser find a subject's page from its name alone, so that addresses outlive a report's next writing.
// It holds pairs of a name's hash and a page. Names that share a hash only cost the browser a look at another page.
type locator [][2]uint32

func (l *locator) add(subject string, page int) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(subject))
	*l = append(*l, [2]uint32{hash.Sum32(), uint32(page)})
}

// write splits the pairs into files by the remainder of the hash.
func (l locator) write(out *folder) ([]string, error) {
	const pairsPerFile = 8192
	shards := make([]locator, len(l)/pairsPerFile+1)
	for _, pair := range l {
		shard := &shards[pair[0]%uint32(len(shards))]
		*shard = append(*shard, pair)
	}
	files := make([]string, len(shards))
	for i, shard := range shards {
		var err error
		if files[i], err = out.writeValue("locator", append(locator{}, shard...)); err != nil {
			return nil, err
		}
	}
	return files, nil
}
