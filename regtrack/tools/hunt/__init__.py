"""`regtrack hunt`: small programs over unbacked sizes, compared with eager."""
