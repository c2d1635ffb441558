package journal

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
)

const (
	reserveName  = "reserve"
	reserveBytes = 1 << 20
	reserveRetry = 100 * time.Millisecond
)

// reserve is a file that is given up when the disk fills, so that Ordo can
// still write its own state. Being able to make it again shows that space is back.
type reserve struct {
	folder  disk.Folder
	logger  *slog.Logger
	spent   atomic.Bool
	claimed bool // guarded by the journal's appendMu, as is nextTry
	nextTry time.Time
}

func (r *reserve) spend() {
	if !r.spent.Swap(true) {
		r.logger.Error("the disk is full; publishes are refused until there is room", "folder", r.folder.Path(""))
	}
	_ = r.folder.Remove(reserveName) // it may be gone already
}

func (r *reserve) present() bool {
	file, err := r.folder.Open(reserveName)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Size()
	return err == nil && size == reserveBytes
}

// fill needs room for the file twice over, since removing it freed once its size.
func (r *reserve) fill() error {
	file, err := r.folder.Create(reserveName)
	if err != nil {
		return err
	}
	for at := int64(0); at < 2*reserveBytes && err == nil; at += int64(len(zeros)) {
		_, err = file.WriteAt(zeros, at)
	}
	if err == nil {
		err = file.Truncate(reserveBytes)
	}
	return errors.Join(err, file.Close())
}

// HasRoom reports whether applications' messages may be appended. It is false
// from when the disk fills until there is room again.
func (j *Journal) HasRoom() bool {
	r := &j.reserve
	if !r.spent.Load() {
		return true
	}
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	if now := time.Now(); r.spent.Load() && !r.claimed && now.After(r.nextTry) {
		if r.fill() != nil {
			r.spend()
			r.nextTry = now.Add(reserveRetry)
			return false
		}
		r.spent.Store(false)
		r.logger.Info("the disk has room again", "folder", r.folder.Path(""))
	}
	return !r.spent.Load()
}

// ClaimRoom keeps HasRoom false on a full disk until release is called, so that
// publishers do not take the room that the caller frees for a write of its own.
func (j *Journal) ClaimRoom() (release func()) {
	claim := func(claimed bool) {
		j.appendMu.Lock()
		defer j.appendMu.Unlock()
		j.reserve.claimed = claimed
	}
	claim(true)
	return func() { claim(false) }
}
