package journal

// Readers share a batch of this size, since one that large sends every subscriber here
// at once. A crowd shares smaller ones too. A few do better to reuse buffers of their own.
const largeBatchBytes, crowdReaders = 8 << 20, 16

func (s *segment) crowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.readers) >= crowdReaders
}

type largePlace struct {
	segment *segment
	offset  int64
}

type largeBatch struct {
	header
	pages []pageEnd
}

// loadLarge is load, into memory that no reader uses again.
func (r *Reader) loadLarge(size int) (_ header, err error) {
	r.large, err = r.journal.large.Get(largePlace{r.segment, r.at.offset}, func() (largeBatch, error) {
		fresh := Reader{segment: r.segment, file: r.file, at: r.at}
		h, err := fresh.load(size)
		return largeBatch{h, fresh.pages}, err
	})
	if err != nil {
		return nil, err
	}
	r.pages = r.large.pages
	return r.large.header, nil
}
