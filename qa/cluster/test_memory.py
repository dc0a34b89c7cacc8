"""An OSD's memory stays near its target, however many clients there are. See qa/bench/memory."""
from crowd import MIB, cost_of_idlers, crowd, memory_of_osds, run_stage
from harness import TOOL, ClusterTest, main, run

# A sanitizer keeps freed memory, and a shadow of the rest.
SANITIZED = b"san.so" in run("ldd", TOOL).stdout


class Memory(ClusterTest):
    def test_a_crowd_keeps_an_osd_within_its_target(self):
        self.cluster.create(osd_memory_target="96M", ms_mode="crc")
        self.cluster.create_pool()
        idle_cost = cost_of_idlers(self.cluster, 100)
        with crowd(self.cluster, 12, 20 * MIB) as clients:
            run_stage(self.cluster, clients, "written")
            run_stage(self.cluster, clients, "read")
        if not SANITIZED:
            self.assertLess(idle_cost, 100 * 64 / 1000)
            self.assertLess(max(memory_of_osds(self.cluster, "VmHWM").values()), 96 * 1.1)


if __name__ == "__main__":
    main()
