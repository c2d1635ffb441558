package suite

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
)

var byteRate = report.Measure{Name: "rate", Unit: "MB/s", HigherIsBetter: true}

const (
	smallWriteBytes = 4 << 10
	largeWriteBytes = 2 << 20
	// Overwrites go round a file of this size.
	overwrittenBytes = 64 << 20
	// A run of appends ends early at this size.
	maxAppendedBytes = 4 << 30
)

var limits = &Suite{
	Name:  "limits",
	Title: "Raw limits of the machine",
	Trials: func(plan Plan) []Trial {
		span := load.Span{Duration: plan.Span.Duration / 5, MaxCount: plan.Span.MaxCount}
		return []Trial{
			roundTripTrial(span),
			bandwidthTrial(span),
			syncedWrite{bytes: load.PayloadBytes}.trial("128 B append", span),
			syncedWrite{bytes: smallWriteBytes}.trial("4 KiB append", span),
			syncedWrite{bytes: smallWriteBytes, overwrite: true}.trial("4 KiB overwrite", span),
			syncedWrite{bytes: smallWriteBytes, overwrite: true, direct: true}.trial("4 KiB direct overwrite", span),
			syncedWrite{bytes: largeWriteBytes}.trial("2 MiB append", span),
			syncedWrite{bytes: largeWriteBytes, direct: true}.trial("2 MiB direct append", span),
			syncedWrite{bytes: largeWriteBytes, overwrite: true, direct: true}.trial("2 MiB direct overwrite", span),
		}
	},
}

// syncedWrite is one way to write and then fdatasync.
type syncedWrite struct {
	bytes int64
	// overwrite goes over blocks that exist already, where a sync has no file size or block map to record.
	overwrite bool
	// direct goes past the page cache.
	direct bool
}

func (w syncedWrite) trial(name string, span load.Span) Trial {
	if !w.overwrite {
		span.MaxCount = min(span.MaxCount, uint64(maxAppendedBytes/w.bytes))
	}
	return Trial{Subject: name + " + fdatasync", Run: func(ctx context.Context, dir string) (report.Figures, error) {
		block, free, err := host.HugeBuffer(int(w.bytes))
		if err != nil {
			return nil, err
		}
		defer free()
		rand.Read(block)
		// A brief run need not fill more than it can write over.
		var filledBytes int64
		if w.overwrite {
			filledBytes = min(overwrittenBytes, largeWriteBytes*(1+span.Duration.Milliseconds()/10))
		}
		file, err := w.open(filepath.Join(dir, "synced"), block, filledBytes)
		if err != nil {
			return nil, err
		}
		defer file.Close()

		var written int64
		start := time.Now()
		figures, err := latencyFigures(load.Sample(ctx, span, func() (time.Duration, error) {
			offset, began := written, time.Now()
			if w.overwrite {
				offset %= filledBytes
			}
			if _, err := file.WriteAt(block, offset); err != nil {
				return 0, err
			}
			written += w.bytes
			err := host.SyncData(file)
			return time.Since(began), err
		}))
		return append(figures, byteRateFigure(written, time.Since(start))), err
	}}
}

func (w syncedWrite) open(path string, block []byte, filledBytes int64) (*os.File, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	// In blocks of the same size: the page cache may keep one large write in
	// large pages, and a small overwrite would then sync more than its own bytes.
	for offset := int64(0); offset < filledBytes && err == nil; offset += w.bytes {
		_, err = file.Write(block)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	if w.direct {
		return host.OpenDirect(path)
	}
	return os.OpenFile(path, os.O_WRONLY, 0)
}

func byteRateFigure(bytes int64, took time.Duration) report.Figure {
	return report.Figure{Measure: byteRate, Value: float64(bytes) / 1e6 / took.Seconds()}
}
