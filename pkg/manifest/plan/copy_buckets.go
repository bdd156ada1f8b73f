package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// readSourceBuckets reads every bucket's policy and settings, and the rest of only those that are copied.
func readSourceBuckets(ctx context.Context, from *client.Client) (serverBuckets, error) {
	buckets, err := readAllBuckets(ctx, from, client.BucketDetails{Policy: true, Versioning: true, ObjectLock: true})
	if err != nil {
		return serverBuckets{}, err
	}
	copied := buckets.namesWhere(func(stored iam.Bucket) bool { return stored.Policy != nil || stored.ObjectLock })
	detailed, err := from.BucketsNamed(ctx, copied, client.AllDetails())
	maps.Copy(buckets.byName, bucketsByName(detailed))
	return buckets, err
}

// takeBuckets gives the target of a sync the buckets that the source has too, and sets the rest of its listing aside.
// A listing may be partial, so a bucket that it lacks is read by name. So is one whose lock must be compared.
func (s *snapshot) takeBuckets(ctx context.Context, listed, onSource serverBuckets) error {
	unlisted := iam.Without(sortedNames(onSource.byName), sortedNames(listed.byName))
	locked := onSource.namesWhere(func(stored iam.Bucket) bool { return stored.ObjectLock })
	s.Buckets = map[string]iam.Bucket{}
	for name := range onSource.byName {
		if stored, isListed := listed.byName[name]; isListed {
			s.Buckets[name] = stored
			delete(listed.byName, name)
		}
	}
	found, err := s.admin.BucketsNamed(ctx, iam.NameSet(unlisted, locked), client.AllDetails())
	maps.Copy(s.Buckets, bucketsByName(found))
	s.bucketsBeyondSource = listed
	return err
}

// readBackBuckets reads the copied buckets again: their policies, and the settings of those that were created.
func (c *copier) readBackBuckets(ctx context.Context, target *snapshot) error {
	buckets, err := target.admin.BucketsNamed(ctx, sortedNames(c.source.Buckets), client.AllDetails())
	target.Buckets = bucketsByName(buckets)
	for name, stored := range target.Buckets {
		_, existed := c.current.Buckets[name]
		// The policy that was just copied may be what hides them.
		if existed || stored.SettingsHidden {
			target.Buckets[name] = withSettingsOf(c.desired.Buckets[name], stored)
		}
	}
	return err
}

func hasPolicy(stored iam.Bucket) bool { return stored.Policy != nil }

func withSettingsOf(model, stored iam.Bucket) iam.Bucket {
	stored.Versioned, stored.ObjectLock = model.Versioned || model.ObjectLock, model.ObjectLock
	stored.DefaultRetention = model.DefaultRetention
	return stored
}

// noteOtherLocks names the target's buckets whose object lock or default retention is not that of the source's locked
// bucket. Neither is changed, since a lock is chosen when a bucket is made, and a retention may be irrevocable.
func (c *copier) noteOtherLocks(onSource serverBuckets) {
	differing := onSource.namesWhere(func(stored iam.Bucket) bool {
		onTarget, exists := c.current.Buckets[stored.Name]
		isSame := onTarget.ObjectLock && onTarget.DefaultRetention == stored.DefaultRetention
		return stored.ObjectLock && exists && !isSame
	})
	if len(differing) > 0 {
		c.exceptions.addf("not copied: the object lock or default retention of buckets that the target already has: %s",
			phrase.Some(differing, namesShown))
	}
	hidden := onSource.namesWhere(func(stored iam.Bucket) bool {
		return stored.SettingsHidden && !c.leftOut.has(KindBucket, stored.Name)
	})
	if len(hidden) > 0 {
		c.exceptions.addf("not seen: whether these buckets have object lock, which only a new bucket can get: %s",
			phrase.Some(hidden, namesShown))
	}
}

// adaptBuckets adds to the source each bucket that has a policy or object lock. A bucket that the target has keeps its
// own settings, and one that it lacks gets the source's. Where the source's bucket has no policy, pruning removes
// the target's, unless that could open something.
func (c *copier) adaptBuckets(original source) {
	var absent, absentVersioned []string
	var onlyOnTarget []string
	// If the source may have more buckets than it lists, the exception about those covers the target's as well.
	if !original.buckets.isPartial() {
		beyond := c.current.bucketsBeyondSource
		onlyOnTarget = beyond.namesWhere(hasPolicy)
		beyond.noteUnread(&c.exceptions, "were not seen on the target")
	}
	for _, name := range sortedNames(original.buckets.byName) {
		stored := original.buckets.byName[name]
		onTarget, exists := c.current.Buckets[name]
		if stored.Policy == nil && !stored.PolicyHidden {
			switch {
			case !exists && stored.ObjectLock:
				c.source.Buckets[name] = withSettingsOf(stored, iam.Bucket{Name: name})
			case !exists && stored.SettingsHidden: // noteOtherLocks names it.
			case !exists && stored.Versioned:
				absentVersioned = append(absentVersioned, name)
			case !exists:
				absent = append(absent, name)
			case onTarget.Policy == nil:
			case c.options.Prune && bucket.OnlyAllows(c.current.server, onTarget.Policy):
				onTarget.Policy = nil
				c.source.Buckets[name] = onTarget
			default:
				onlyOnTarget = append(onlyOnTarget, name)
			}
			continue
		}
		if !exists {
			onTarget = withSettingsOf(stored, iam.Bucket{Name: name})
		}
		var err error
		switch {
		case stored.PolicyHidden:
			err = errors.New("its policy may not be read on the source")
		case onTarget.PolicyHidden:
			err = errors.New("its policy may not be read on the target")
		case !exists && stored.SettingsHidden:
			err = errors.New("its versioning and object lock may not be read on the source; create it on the target")
		case losesPublicAccessBlock(original.server, stored, onTarget):
			err = errors.New("it would be public on the target, which lacks the source's public access block")
		default:
			onTarget.Policy = stored.Policy
		}
		if err != nil {
			c.leaveOut(entryID{KindBucket, name}, err.Error())
			continue
		}
		c.source.Buckets[name] = onTarget
	}
	c.noteOtherLocks(original.buckets)
	if original.buckets.unlisted != nil {
		c.notes.addf("bucket policies are not copied: %s", original.buckets.unlisted)
		c.exceptions.addf("not copied: bucket policies")
	} else if original.buckets.isFiltered {
		c.exceptions.addf("not seen: the policies of buckets that the caller may not list")
	}
	hidden := original.buckets.namesWhere(func(stored iam.Bucket) bool { return stored.PolicyHidden })
	isPartial := original.buckets.isPartial() || len(hidden) > 0
	c.mayLackBucketDenies = isPartial && original.server.BucketPolicies.DenyBindsSigned
	c.bucketsUnlisted = original.buckets.unlisted
	if len(absent) > 0 {
		c.notes.addf("buckets without a policy are not copied, so move these with mc mirror or rclone: %s",
			phrase.Some(absent, namesShown))
	}
	if len(absentVersioned) > 0 {
		c.notes.addf("versioned buckets without a policy are not copied, and a mirror would not version them; "+
			"create these with versioning first: %s", strings.Join(absentVersioned, ", "))
	}
	for i, name := range onlyOnTarget {
		stored := cmp.Or(c.current.Buckets[name].Policy, c.current.bucketsBeyondSource.byName[name].Policy)
		if len(bucket.Public(c.current.server, stored)) > 0 {
			onlyOnTarget[i] += " (public)"
		}
	}
	if len(onlyOnTarget) > 0 {
		c.exceptions.addf("bucket policies only on the target, where they stay: %s",
			phrase.Some(onlyOnTarget, namesShown))
	}
}

func losesPublicAccessBlock(from *backend.Server, onSource, onTarget iam.Bucket) bool {
	block := onSource.PublicAccessBlock
	mayBeBlocked := (block.RestrictPublicBuckets || block.Hidden) && !onTarget.PublicAccessBlock.RestrictPublicBuckets
	return mayBeBlocked && len(bucket.Public(from, onSource.Policy)) > 0
}

// addComparedBuckets gives two states what decides access in the buckets of either side, and their object locks.
// A bucket that one side lacks counts as one with neither.
func addComparedBuckets(states [2]*iam.State, buckets [2]serverBuckets) {
	if buckets[0].unlisted != nil || buckets[1].unlisted != nil {
		return
	}
	for _, name := range sortedNames(buckets[0].byName, buckets[1].byName) {
		if buckets[0].byName[name].PolicyHidden || buckets[1].byName[name].PolicyHidden {
			continue
		}
		hidesLock := buckets[0].byName[name].SettingsHidden || buckets[1].byName[name].SettingsHidden
		for side, state := range states {
			read := buckets[side].byName[name]
			compared := iam.Bucket{Name: name, Policy: read.Policy, PublicAccessBlock: read.PublicAccessBlock}
			if !hidesLock {
				compared.ObjectLock, compared.DefaultRetention = read.ObjectLock, read.DefaultRetention
			}
			state.Buckets[name] = compared
		}
	}
}
