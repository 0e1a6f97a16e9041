<?xml version="1.0"?>
<!-- Hadoop's shell will not start without this file. The defaults are local mode. -->
<configuration/>
