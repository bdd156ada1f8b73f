package backend

// SideEffect is something that a call can be told to do, although the server checks only the call's own action.
type SideEffect struct {
	Call string
	// Does completes the sentence "Its caller can ...".
	Does string
	// StandsInFor are the calls that are meant for that.
	StandsInFor Words
	// AnyKey means that being allowed the call on one key of a bucket gives the effect on all of them.
	AnyKey bool
}

// StandInFor returns another way to have the effect of a call, if a release that the server may be has one.
func (s *Server) StandInFor(call string) (SideEffect, bool) {
	for _, release := range s.Candidates() {
		for _, effect := range release.SideEffects {
			if effect.StandsInFor.Has(call) {
				return effect, true
			}
		}
	}
	return SideEffect{}, false
}

// resetsBucket is the effect of the header X-Minio-Force-Create, which no condition key sees.
func resetsBucket() SideEffect {
	return SideEffect{
		Call: "s3:CreateBucket", Does: "erase an existing bucket's versioning, object lock, policy and other settings",
		StandsInFor: `s3:PutBucketVersioning s3:PutBucketObjectLockConfiguration s3:DeleteBucketPolicy
			s3:PutLifecycleConfiguration s3:PutEncryptionConfiguration s3:PutReplicationConfiguration
			s3:PutBucketNotification s3:PutBucketTagging`,
	}
}

// overwritesVersion is the effect of an upload that names a version, as replication does.
func overwritesVersion() SideEffect {
	return SideEffect{
		Call: "s3:PutObject", Does: "overwrite a version that is not locked", StandsInFor: "s3:DeleteObjectVersion",
	}
}

// importsBucketPolicy is the effect of an archive of bucket settings, for which no S3 action is checked.
func importsBucketPolicy() SideEffect {
	return SideEffect{
		Call: "admin:ImportBucketMetadata", Does: "replace the policy of any bucket", StandsInFor: "s3:PutBucketPolicy",
	}
}

// unpacksAnywhere is the effect of the header X-Amz-Meta-Snowball-Auto-Extract where only the archive's key is checked.
func unpacksAnywhere() SideEffect {
	return SideEffect{
		Call: "s3:PutObject", Does: "write anywhere in the bucket, with an archive that the server unpacks",
		StandsInFor: "s3:PutObject", AnyKey: true,
	}
}

func checkUnpackedFiles(t *Traits) {
	t.SideEffects = []SideEffect{resetsBucket(), overwritesVersion(), importsBucketPolicy()}
}
