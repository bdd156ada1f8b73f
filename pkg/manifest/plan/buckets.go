package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// A plan's states hold only the buckets that its manifest or source names. So nothing, pruning included,
// can touch another bucket, and there is no step that deletes one.

// withNamedBuckets reads a server's identities and, meanwhile, the buckets that a manifest names.
func withNamedBuckets(
	ctx context.Context, admin *client.Client, wanted *manifest.Manifest, readIdentities func() (*snapshot, error),
) (*snapshot, error) {
	var current *snapshot
	var buckets map[string]iam.Bucket
	err := parallel.All(
		func() (err error) {
			current, err = readIdentities()
			return err
		},
		func() (err error) {
			buckets, err = readNamedBuckets(ctx, admin, wanted.Buckets)
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	current.Buckets = buckets
	return current, nil
}

// readNamedBuckets reads those of a manifest's buckets that exist, and of each only what its entry states.
func readNamedBuckets(
	ctx context.Context, admin *client.Client, entries map[string]manifest.Bucket,
) (map[string]iam.Bucket, error) {
	found := map[string]iam.Bucket{}
	var mutex sync.Mutex
	err := forEach(ctx, sortedNames(entries), func(name string) error {
		stored, err := admin.Bucket(ctx, name, detailsStated(entries[name]))
		if errors.Is(err, iam.NoSuchBucket) {
			return nil
		}
		mutex.Lock()
		defer mutex.Unlock()
		found[name] = stored
		return err
	})
	return found, err
}

func detailsStated(entry manifest.Bucket) client.BucketDetails {
	suspends := entry.Versioned != nil && !*entry.Versioned
	hasGrants := entry.Anonymous != nil && len(*entry.Anonymous) > 0
	return client.BucketDetails{
		Policy:            entry.StatesPolicy(),
		PublicAccessBlock: hasGrants || entry.Policy != nil && entry.Policy.Document != nil,
		Versioning:        entry.Versioned != nil || entry.ObjectLock != nil,
		ObjectLock:        entry.ObjectLock != nil || suspends,
	}
}

func (r *resolver) resolveBuckets() {
	for _, name := range sortedNames(r.manifest.Buckets) {
		entry := r.manifest.Buckets[name]
		current := r.current.Buckets[name]
		current.Name = name
		if current.PolicyHidden || current.SettingsHidden {
			r.faults.Addf(entry.At, "bucket %s: %s may not read what the manifest states of it",
				name, r.current.caller.AccessKey)
			continue
		}
		wanted, err := entry.Over(r.current.server, current)
		if err != nil {
			r.faults.Add(entry.At, fmt.Errorf("bucket %s: %w", name, err))
			continue
		}
		wanted.Policy = r.bucketPolicyOver(entry, current, wanted.Policy)
		from := origin{at: entry.At}
		if entry.Policy != nil && !sameDocument(current.Policy, wanted.Policy, r.current.server) {
			from.policyMistakes, from.hasDocument = entry.Policy.Mistakes, entry.Policy.Document != nil
		}
		r.origins[entryID{KindBucket, name}] = from
		r.desired.Buckets[name] = wanted
		if _, others := grant.Anonymous(wanted.Policy); entry.Policy == nil && entry.Anonymous != nil && others != nil {
			r.noteOtherPublicStatements(wanted)
		}
	}
}

// noteOtherPublicStatements keeps a manifest's anonymous from passing for all that is public.
func (p *plan) noteOtherPublicStatements(wanted iam.Bucket) {
	_, others := bucket.Split(p.current.server, wanted.Policy)
	if public := bucket.PublicStatements(p.current.server, others); len(public) > 0 {
		p.notes.addf(`bucket %s is still public by statements that "anonymous" does not own, which allow anybody: %s; `+
			`"policy: none" removes them`, wanted.Name, strings.Join(public, "; "))
		p.exceptions.addf("more public than the manifest says: bucket %s", wanted.Name)
	}
}

// checkRenewalsEscapeNoDeny is for the runs that renew keys on a schedule, whose plans nobody reviews.
func (p *plan) checkRenewalsEscapeNoDeny(ctx context.Context) error {
	predecessors := p.predecessors()
	if len(predecessors) == 0 {
		return nil
	}
	buckets, err := p.current.admin.BucketsThatBindKeys(ctx)
	_, after := p.statesWithBuckets(buckets)
	successors := sortedNames(predecessors)
	for _, name := range sortedNames(after.Buckets) {
		for _, successor := range successors {
			old := p.current.ServiceAccounts[predecessors[successor]]
			err = cmp.Or(err, after.Buckets[name].CheckSuccessor(p.current.server, old, successor))
		}
	}
	return err
}

// noteBucketChanges says plainly what becomes public, and what the server will not enforce.
func (p *plan) noteBucketChanges() {
	server := p.current.server
	for _, change := range p.changes {
		if change.Kind != KindBucket {
			continue
		}
		before, after := p.current.Buckets[change.Name], p.desired.Buckets[change.Name]
		if sameDocument(before.Policy, after.Policy, server) {
			continue
		}
		if opened := bucket.NewlyPublic(server, before.Policy, after.Policy); len(opened) > 0 {
			p.notes.addf("bucket %s becomes public: anybody, without credentials, gets %s",
				change.Name, strings.Join(opened, "; "))
		}
		grants, _ := bucket.Split(server, after.Policy)
		p.notes = append(p.notes, bucket.Caveats(server, after, grants)...)
		p.notes = append(p.notes, bucket.Unenforced(server, change.Name, after.Policy)...)
	}
}

// buckets lists anonymous grants apart from the other statements, since each server spells them in its own way.
func (d differ) buckets() []Change {
	var changes changeList
	for _, name := range sortedNames(d.from.Buckets, d.to.Buckets) {
		before, existed := d.from.Buckets[name]
		after, exists := d.to.Buckets[name]
		var fields fieldList
		fields.flag(FieldVersioned, before.Versioned, after.Versioned, existed)
		fields.flag(FieldObjectLock, before.ObjectLock, after.ObjectLock, existed)
		fields.value(FieldRetention, before.DefaultRetention.String(), after.DefaultRetention.String())
		grantsBefore, othersBefore := bucket.Split(d.fromServer(), before.Policy)
		grantsAfter, othersAfter := bucket.Split(d.toServer(), after.Policy)
		// Of two equal statements a server keeps one, so one policy can split in two ways.
		if !sameDocument(before.Policy, after.Policy, d.servers...) {
			fields.grants(FieldAnonymous, grantsBefore, grantsAfter)
			fields.document(FieldStatements, othersBefore, othersAfter, d.servers)
		}
		changes.add(entryID{KindBucket, name}, existed, exists, fields)
	}
	return changes
}

func (d differ) fromServer() *backend.Server { return d.servers[0] }

func (d differ) toServer() *backend.Server { return d.servers[len(d.servers)-1] }

// flag does not mention what a new entry lacks.
func (f *fieldList) flag(name string, before, after, existed bool) {
	switch {
	case existed:
		f.value(name, strconv.FormatBool(before), strconv.FormatBool(after))
	case after:
		f.value(name, "", "true")
	}
}

func (p *plan) validateBucket(change Change) error {
	before, after := p.current.Buckets[change.Name], p.desired.Buckets[change.Name]
	switch {
	case change.Action == Create:
		if err := iam.CheckBucketName(change.Name); err != nil {
			return err
		}
	case change.touches(FieldObjectLock):
		return iam.Errorf(iam.Conflict, "object lock is chosen when a bucket is made, and this one exists")
	case after.ObjectLock && !after.Versioned:
		return iam.Errorf(iam.Conflict, "it has object lock, which needs versioning")
	}
	server := p.current.server
	if after.Policy == nil || sameDocument(before.Policy, after.Policy, server) {
		return nil
	}
	if err := after.Policy.CheckBucket(server, change.Name); err != nil {
		return err
	}
	if err := bucket.CheckPublicAccessBlock(server, after); err != nil {
		return err
	}
	if err := p.validateDocument(after.Policy, policy.MaxSize); err != nil {
		return err
	}
	interim := bucket.Interim(server, before.Policy, after.Policy)
	if interim != nil && iam.CheckPolicySize(interim, policy.MaxSize) != nil {
		return iam.Errorf(iam.TooLarge, "its old and new Denies, which must hold together for a moment, exceed 20 KiB").
			WithHint("Change the policy in smaller steps.")
	}
	return nil
}

// orderBuckets runs last, since it needs to know whether the run does anything else.
func (s *schedule) orderBuckets() {
	changesIdentities := len(s.allSteps()) > 0
	for _, name := range sortedNames(s.to.Buckets) {
		before, existed := s.from.Buckets[name]
		after := s.to.Buckets[name]
		restrictAt := phaseRestrictBuckets
		switch {
		case !existed:
			s.add(phaseCreateUnused, step{operation: opCreateBucket, name: name})
			restrictAt = phaseRevoke
		case before.Versioned != after.Versioned:
			s.add(phaseSetVersioning, step{operation: opSetVersioning, name: name})
		}
		if sameDocument(before.Policy, after.Policy, s.server) {
			continue
		}
		// Unless somebody's own rights change meanwhile, one request does it, and nothing that stays public lapses.
		interim := bucket.Interim(s.server, before.Policy, after.Policy)
		onlyRestricts := sameDocument(interim, after.Policy, s.server)
		switch {
		case onlyRestricts:
			s.add(restrictAt, step{operation: opSetBucketPolicy, name: name, document: after.Policy})
			continue
		case changesIdentities && !sameDocument(interim, before.Policy, s.server):
			s.add(restrictAt, step{operation: opSetBucketPolicy, name: name, document: interim})
		}
		s.add(phaseOpenBuckets, step{operation: opSetBucketPolicy, name: name, document: after.Policy})
	}
}

// createBucket fails if the bucket has appeared since it was read, because its policy would be overwritten unseen.
func (r *run) createBucket(ctx context.Context, name string) error {
	wanted := r.desired.Buckets[name]
	created, err := r.current.admin.Writer().PutBucket(ctx, client.NewBucket{
		Name: name, Versioned: wanted.Versioned, ObjectLock: wanted.ObjectLock,
	})
	onlyHasToExist := wanted == iam.Bucket{Name: name}
	switch {
	case err != nil && created:
		// Unlike a refusal, this leaves something changed.
		return iam.Errorf(iam.Failed, "it was created, but not versioned: %s", err.Error())
	case created && wanted.DefaultRetention != iam.Retention{}:
		// A later run would take the bucket's settings for the target's own.
		err := r.current.admin.Writer().PutDefaultRetention(context.WithoutCancel(ctx), name, wanted.DefaultRetention)
		if err != nil {
			return iam.Errorf(iam.Failed, "it was created, but without its default retention: %s", err.Error())
		}
		return nil
	case err != nil || created || onlyHasToExist:
		return err
	default:
		return iam.Errorf(iam.Conflict, "somebody else has just created it").WithHint("Run it again.")
	}
}
