package suite

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
)

var diskRate = report.Measure{Name: "written", Unit: "MB/s", HigherIsBetter: true}

const (
	smallWriteBytes = 4 << 10
	largeWriteBytes = 1 << 20
	// Overwrites go round a file of this size.
	overwrittenBytes = 64 << 20
	// A run of appends ends early at this size.
	maxAppendedBytes = 4 << 30
)

var limits = &Suite{
	Name:  "limits",
	Title: "Raw limits of the machine",
	Trials: func(plan Plan) []Trial {
		return []Trial{
			roundTripTrial(plan.Span),
			syncTrial("128 B append + fdatasync", plan.Span, load.PayloadBytes, 0),
			syncTrial("4 KiB append + fdatasync", plan.Span, smallWriteBytes, 0),
			syncTrial("4 KiB overwrite + fdatasync", plan.Span, smallWriteBytes, overwrittenBytes),
			syncTrial("1 MiB append + fdatasync", plan.Span, largeWriteBytes, 0),
			syncTrial("1 MiB overwrite + fdatasync", plan.Span, largeWriteBytes, overwrittenBytes),
		}
	},
}

// syncTrial appends if filledBytes is 0. Otherwise it writes over blocks that
// exist already, where a sync has no file size or block map to record.
func syncTrial(subject string, span load.Span, writeBytes, filledBytes int64) Trial {
	if filledBytes == 0 {
		span.MaxCount = min(span.MaxCount, uint64(maxAppendedBytes/writeBytes))
	}
	return Trial{Subject: subject, Run: func(ctx context.Context, dir string) (report.Figures, error) {
		file, err := os.Create(filepath.Join(dir, "synced"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		block := make([]byte, writeBytes)
		// In blocks of the same size: the page cache may keep one large write in
		// large pages, and a small overwrite would then sync more than its own bytes.
		for offset := int64(0); offset < filledBytes; offset += writeBytes {
			if _, err := file.Write(block); err != nil {
				return nil, err
			}
		}
		if err := file.Sync(); err != nil {
			return nil, err
		}
		rand.Read(block)

		var written int64
		start := time.Now()
		figures, err := latencyFigures(load.Sample(ctx, span, func() (time.Duration, error) {
			offset, began := written, time.Now()
			if filledBytes > 0 {
				offset %= filledBytes
			}
			if _, err := file.WriteAt(block, offset); err != nil {
				return 0, err
			}
			written += writeBytes
			err := host.SyncData(file)
			return time.Since(began), err
		}))
		return append(figures, report.Figure{Measure: diskRate, Value: float64(written) / 1e6 / time.Since(start).Seconds()}), err
	}}
}
