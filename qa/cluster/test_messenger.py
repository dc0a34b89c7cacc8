"""Real daemons that pass maps and reports over the tree."""
from harness import ClusterTest, main, numbered_objects

HEADS = (2, 3)  # of the even and the odd among five OSDs


class Tree(ClusterTest):
    def test_a_cluster_larger_than_its_fanout_survives_the_death_of_relays(self) -> None:
        objects = numbered_objects(20)
        self.cluster.create(osds=5, mon_tree_fanout=2, log_level="debug")
        self.cluster.create_pool()
        self.cluster.store(objects)
        logs = "".join(self.cluster.logs().values())
        for message in "tree_maps", "tree_reports":
            self.assertRegex(logs, rf"to osd\.\d+@\d+: {message} ")
        for head in HEADS:
            self.cluster.kill(f"osd.{head}")
            self.cluster.wait_down(head)
            self.cluster.tool("osd", "out", head)
            self.cluster.wait_clean()
        self.assert_same_files(self.cluster.fetch_all(), objects)


if __name__ == "__main__":
    main()
