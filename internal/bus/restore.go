package bus

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// restoringName marks a folder whose restore has not finished, which could pass for a shorter journal.
	restoringName    = "restoring"
	mostManifestSize = 64 << 10
	mostBackupFiles  = 1 << 20
)

// No other name is taken from an archive, so none can lead out of the folder.
var backupFileName = regexp.MustCompile(`^[0-9]{20}\.(journal|base)$`)

// backupReader walks an archive that nothing is known about.
type backupReader struct {
	*tar.Reader
	place    string
	manifest manifest
	seen     map[string]bool
	bytes    int64
}

func openBackup(place string, archive io.Reader) (*backupReader, error) {
	r := &backupReader{Reader: tar.NewReader(archive), place: place, seen: map[string]bool{}}
	header, err := r.Next()
	if problem.Has(err, problem.Unavailable) || errors.Is(err, context.Canceled) {
		return nil, err
	}
	if err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(r, mostManifestSize)).Decode(&r.manifest) != nil {
		return nil, problem.New(problem.InvalidFile, "it is not an Ordo backup").In("%s", place).
			Fix("give a file that `ordo backup` wrote, unpacked if you compressed it")
	}
	if r.manifest.Version != backupVersion {
		return nil, problem.New(problem.InvalidFile, "the backup has format %d, and this Ordo reads format %d", r.manifest.Version, backupVersion).
			In("%s", place).Fix("run the newer Ordo that wrote it")
	}
	return r, nil
}

func (r *backupReader) damaged(format string, args ...any) error {
	return problem.New(problem.Corrupt, "the backup is damaged: "+format, args...).In("%s", r.place).Fix("use another backup")
}

// each calls take with the reader at the start of each file.
func (r *backupReader) each(take func(name string, size int64) error) error {
	for {
		header, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) && r.bytes == r.manifest.Bytes:
			return nil
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		case err != nil:
		case header.Typeflag != tar.TypeReg || !backupFileName.MatchString(header.Name):
			return r.damaged("%.80q is not a file that a backup holds", header.Name)
		case r.seen[header.Name] || len(r.seen) == mostBackupFiles || header.Size > r.manifest.Bytes-r.bytes:
			return r.damaged("%s is more than its manifest lists", header.Name)
		default:
			r.seen[header.Name], r.bytes = true, r.bytes+header.Size
			err = take(header.Name, header.Size)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return r.damaged("it is cut short")
		} else if errors.Is(err, tar.ErrHeader) {
			return r.damaged("the header after its first %d files is unreadable", len(r.seen)+1)
		} else if err != nil {
			return err
		}
	}
}

// verify checks the archive's files, wherever they now are, and that they end where the manifest says.
func (r *backupReader) verify(ctx context.Context, files disk.Folder, progress Progress) (Report, *image, error) {
	report, m, err := verify(ctx, shownAs{files, disk.NewView(r.place)}, progress)
	if problem.Has(err, problem.Corrupt) || problem.Has(err, problem.NotFound) {
		problems, ok := errors.AsType[problem.List](err)
		if !ok {
			problems = problem.List{problem.From(err, problem.Corrupt)}
		}
		for i, p := range problems {
			problems[i] = p.Fix("use another backup")
		}
		return Report{}, nil, problems
	} else if err != nil {
		return Report{}, nil, err
	}
	if want := r.manifest; m.bus != want.Bus || report.TornBytes > 0 ||
		m.tip != (journal.Tip{Batch: want.Batch, Sequence: want.Sequence, Checksum: want.Checksum}) {
		return Report{}, nil, r.damaged("it is sound through message %d, but does not end as its manifest says, at message %d", m.tip.Sequence, want.Sequence)
	}
	return report, m, nil
}

// shownAs is a folder whose files are named in errors as another's.
type shownAs struct {
	disk.Folder
	other disk.Folder
}

func (f shownAs) Path(name string) string { return f.other.Path(name) }

// VerifyBackup is Verify for an archive, which it reads in place. Errors name it as place.
func VerifyBackup(ctx context.Context, place string, file disk.File, progress Progress) (Report, error) {
	size, err := file.Size()
	if err != nil {
		return Report{}, err
	}
	archive := io.NewSectionReader(file, 0, size)
	r, err := openBackup(place, archive)
	if err != nil {
		return Report{}, err
	}
	view := disk.NewView(place)
	err = r.each(func(name string, size int64) error {
		offset, err := archive.Seek(0, io.SeekCurrent)
		view.Add(name, io.NewSectionReader(archive, offset, size))
		return err
	})
	if err != nil {
		return Report{}, err
	}
	report, _, err := r.verify(ctx, view, progress)
	return report, err
}

// Restore unpacks a backup into a folder that holds no bus, and verifies what it
// wrote. If it fails, it removes that. Progress goes through the bytes twice.
func Restore(ctx context.Context, place string, archive io.Reader, folder disk.Folder, progress Progress) (_ Report, err error) {
	if err := CheckEmpty(folder); err != nil {
		return Report{}, err
	}
	r, err := openBackup(place, archive)
	if err != nil {
		return Report{}, err
	}
	defer func() {
		if err != nil {
			abandonRestore(folder)
		}
	}()
	if err := mark(folder, restoringName); err != nil {
		return Report{}, err
	}
	var copied int64
	source := watched{ctx, r, func(bytes int) {
		copied += int64(bytes)
		progress.Tell(copied, 2*r.manifest.Bytes)
	}}
	buffer := make([]byte, copyBytes)
	err = r.each(func(name string, _ int64) error {
		return disk.WriteWhole(folder, name, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, source, buffer)
			return err
		})
	})
	if err != nil {
		return Report{}, err
	}
	report, m, err := r.verify(ctx, folder, func(done, _ int64) { progress.Tell(copied+done, 2*copied) })
	if err != nil {
		return Report{}, err
	}
	_, _ = m.save(ctx, folder, checkpointSuffix) // it only shortens the first start
	return report, unmark(folder, restoringName)
}

// abandonRestore removes the mark last, and only if all else has gone.
func abandonRestore(folder disk.Folder) {
	names, err := folder.List()
	for _, name := range names {
		if name != restoringName && !harmless(name) {
			err = errors.Join(err, folder.Remove(name))
		}
	}
	if err == nil && folder.Sync() == nil {
		_ = folder.Remove(restoringName) // if it stays, it says what happened
	}
}

// harmless reports whether a folder with only this in it counts as empty.
func harmless(name string) bool { return name == disk.LockName || name == "lost+found" }

// CheckEmpty refuses a folder that Restore would refuse.
func CheckEmpty(folder disk.Folder) error {
	names, err := folder.List()
	if names = slices.DeleteFunc(names, harmless); len(names) > 0 {
		return problem.New(problem.Conflict, "the folder is not empty: it holds %.80q", names[0]).In("%s", folder.Path("")).
			Fix("restore into a new or empty folder")
	}
	return err
}

func checkNotRestoring(folder disk.Folder) error {
	names, err := folder.List()
	if slices.Contains(names, restoringName) {
		return problem.New(problem.Corrupt, "a restore into this folder has not finished").In("%s", folder.Path("")).
			Fix("wait for it, or empty the folder and restore again")
	}
	return err
}
