<?xml version="1.0" encoding="UTF-8"?>
<!-- Load with: tenure sched load fair-scheduler.xml -->
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <defaultFairSharePreemptionTimeout>30</defaultFairSharePreemptionTimeout>

  <!-- Pools that ask for it, one PG after the other. -->
  <queue name="prod">
    <schedulingPolicy>fifo</schedulingPolicy>
    <weight>2</weight>
  </queue>

  <queue name="dev">
    <weight>3.0</weight>
    <maxRunningApps>200</maxRunningApps>
    <queue name="eng"/>
    <queue name="science"/>
  </queue>

  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="primaryGroup" create="false"/>
    <rule name="default" queue="dev.eng"/>
  </queuePlacementPolicy>
</allocations>
