package plan

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// ExportFormat is the form in which Export gives a server's identity.
type ExportFormat int

// The formats.
const (
	// ManifestYAML and ManifestJSON are a manifest, which holds no secret.
	ManifestYAML ExportFormat = iota
	ManifestJSON
	// ZipWithSecrets is the server's own backup, which holds every secret unencrypted. client.ReadExport reads it.
	ZipWithSecrets
)

// ExportOptions tunes Export.
type ExportOptions struct {
	Format ExportFormat
	// Path, unless empty, is a file to write the content to, atomically. Only an earlier export is replaced.
	Path string
	// AllowCleartext lets the server's export, which holds the secrets, cross a plain HTTP connection.
	AllowCleartext bool
	// Now is the clock. Nil means time.Now.
	Now Clock
}

// Exported is the result of Export.
type Exported struct {
	Content []byte
	// Notes say what the content lacks.
	Notes []string
}

// Export reads a server's identity. A manifest is the same from run to run, and applying it changes nothing.
func Export(ctx context.Context, admin *client.Client, options ExportOptions) (Exported, error) {
	ctx, end := admin.BeginReads(ctx, "export", fmt.Sprint(options.Format))
	defer end()
	read := exportManifest
	if options.Format == ZipWithSecrets {
		read = exportZip
	}
	if options.Path == "" {
		return read(ctx, admin, options)
	}
	file, err := secretfile.Reserve(options.Path)
	if err != nil {
		return Exported{}, err
	}
	defer file.Discard()
	exported, err := read(ctx, admin, options)
	if err != nil {
		return Exported{}, err
	}
	if err := makeWayFor(&exported, options); err != nil {
		return Exported{}, err
	}
	return exported, file.Commit(exported.Content)
}

func exportZip(ctx context.Context, admin *client.Client, options ExportOptions) (Exported, error) {
	zipped, err := admin.Export(ctx, options.AllowCleartext)
	if err != nil {
		return Exported{}, err
	}
	// A backup that cannot be read must not replace one that can.
	backup, err := client.ReadExport(zipped)
	if err != nil {
		return Exported{}, err
	}
	enrolled, err := readEnrolment(ctx, admin, sortedNames(backup.Users))
	if err != nil {
		return Exported{}, err
	}
	var notes noteList
	enrolled.noteLeftOut(&notes)
	misread, err := admin.MisreadHolders(ctx, backup.State)
	for _, holder := range misread {
		notes.addf("the server leaves the policies of %s out of its backup, because of how that name ends", holder)
	}
	return Exported{Content: zipped, Notes: notes}, err
}

func exportManifest(ctx context.Context, admin *client.Client, options ExportOptions) (Exported, error) {
	var current client.Snapshot
	var buckets serverBuckets
	var enrolled enrolment
	var settings serverSignIns
	err := parallel.All(
		func() (err error) {
			current, err = admin.State(ctx, client.StateOptions{AllowCleartext: options.AllowCleartext})
			if err == nil {
				enrolled, err = readEnrolment(ctx, admin, sortedNames(current.Users))
			}
			return err
		},
		func() (err error) { settings, err = readSignIns(ctx, admin); return err },
		func() (err error) {
			buckets, err = readAllBuckets(ctx, admin, client.AllDetails())
			return err
		},
	)
	if err != nil {
		return Exported{}, err
	}
	current.Buckets = buckets.byName
	product, err := admin.Product(ctx)
	if err != nil {
		return Exported{}, err
	}
	if suspended := suspendedUsers(current.State); len(suspended) > 0 {
		// Applying such a manifest would let them out with their rights half changed.
		return Exported{}, iam.Errorf(iam.Conflict, "a run has not finished changing the rights of %s",
			phrase.Some(suspended, namesShown)).
			WithHint("Wait for it, or run it again. Take whoever was put in %s by hand out of it.", suspensionGroup)
	}
	server := backend.Unversioned(product)
	described, leftOut := manifest.Export(
		server, permanentState(current.State, options.Now.now()), settings.stored.forExport())
	content, err := encodeManifest(described, options.Format)
	if err != nil {
		return Exported{}, err
	}
	var notes noteList
	buckets.noteUnread(&notes, "are left out")
	blocked := buckets.namesWhere(func(stored iam.Bucket) bool {
		return losesPublicAccessBlock(server, stored, iam.Bucket{})
	})
	if len(blocked) > 0 {
		notes.addf("a manifest holds no public access block, so on another server it may open %s",
			phrase.Some(blocked, namesShown))
	}
	retaining := buckets.namesWhere(func(stored iam.Bucket) bool { return stored.DefaultRetention != iam.Retention{} })
	if len(retaining) > 0 {
		notes.addf("a manifest holds no default retention, so on another server set it again for %s",
			phrase.Some(retaining, namesShown))
	}
	enrolled.noteLeftOut(&notes)
	settings.noteLeftOut(&notes)
	if len(leftOut) > 0 {
		notes.addf("a manifest holds only the keys of users, "+
			"so it leaves out %s of root or federated users, such as %s",
			phrase.Count(len(leftOut), "key"), leftOut[0].AccessKey)
	}
	if len(content) > manifest.MaxSize {
		notes.addf("a manifest file may have %d MiB, so split this one before you apply it", manifest.MaxSize>>20)
	}
	return Exported{Content: content, Notes: notes}, nil
}

func encodeManifest(described manifest.Exported, format ExportFormat) ([]byte, error) {
	if format == ManifestYAML {
		return described.YAML()
	}
	text, err := json.MarshalIndent(described, "", "  ")
	return append(text, '\n'), err
}
